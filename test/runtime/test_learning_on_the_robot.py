import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from warehouse_fleet import paid_shares

from icl_robot.estimator import Table
from icl_robot.evaluation.lineup import Lineup
from icl_robot.evaluation.play import play
from icl_robot.policy.file import Policy
from icl_robot.runtime.controller import COUNT_CAP, Controller
from icl_robot.runtime.drift import Drift, OwnDrift
from icl_robot.runtime.estimator_store import EstimatorStore

TABLE = Table(keys=[3], counts=[2], means=[0.5], variances=[0.25])


def test_a_robot_starts_from_trainings_table_with_the_counts_capped():
    controller = Controller("coin_icl")
    trained, own = controller.policy.metadata.table, controller.estimator.table()
    assert own.means == trained.means
    assert max(own.counts) == COUNT_CAP < max(trained.counts)


@pytest.mark.parametrize("seed", range(3))
def test_a_fleet_sorts_itself_out_and_again_when_a_dock_closes(seed):
    paid = paid_shares(Policy.load("warehouse"), robots=4, episodes=80, seed=seed, close_at=40)
    assert paid[30:40].mean() >= 0.95
    assert paid[40] < 1
    assert paid[70:].mean() >= 0.95


def rewards(*players, episodes):
    lineup = Lineup(players)
    game = lineup.game(episodes)
    game.seeded_reset(0, 0)
    play(game, lineup.players(), 0)
    return game.rewards()[:, 0]


def test_drift_is_quiet_in_normal_play_warns_of_a_random_partner_and_ends_after_it():
    metadata = Policy.load("coin_icl").metadata
    normal, drift = rewards("coin_icl", episodes=1500), Drift(metadata.table, 1.0)
    for block, strange in zip(
        np.split(normal, 10), np.split(rewards("coin_icl", "random", episodes=200), 10), strict=True
    ):
        for index, reward in enumerate(block):
            drift.add(reward)
            assert index < 25 or drift.warning is None
        for reward in strange:
            drift.add(reward)
        assert f"{metadata.score.mean_reward:.2f}" in drift.warning


def test_a_robot_with_no_table_from_training_is_compared_with_its_own_first_trips():
    drift, normal = OwnDrift(Table(), 0.05), np.random.default_rng(0).normal(0.7, 0.1, 500)
    for reward in normal:
        drift.add(reward)
        assert drift.warning is None
    for _ in range(4):
        drift.add(0.0)
    assert f"its earlier ones paid {normal[:200].mean():.2f}" in drift.warning

    restarted = OwnDrift(Table(keys=[0], counts=[50], means=[0.7], variances=[0.01]), 0.05)
    for _ in range(4):
        restarted.add(0.0)
    assert "its earlier ones paid 0.70" in restarted.warning


def memory(folder, robot="/lab/one", policy="a" * 64, warnings=None):
    return EstimatorStore(folder, robot, policy, [].append if warnings is None else warnings.append)


def test_the_table_survives_a_restart_and_each_robot_has_its_own(tmp_path):
    first = memory(tmp_path)
    first.store(TABLE)
    first.close()
    assert memory(tmp_path).load() == TABLE
    assert memory(tmp_path, robot="/lab_one").load() is None


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda text: text[:40], "damaged"),
        (lambda text: "\0" * 100, "damaged"),
        (lambda text: text.replace('version":2', 'version":3'), "newer release"),
        (lambda text: text.replace("/lab/one", "/lab/two"), "belongs to the robot"),
    ],
)
def test_a_file_that_is_damaged_or_not_ours_is_set_aside(tmp_path, spoil, reason):
    for times in (1, 2):
        first, warnings = memory(tmp_path), []
        first.store(TABLE)
        first.close()
        first.path.write_text(spoilt := spoil(first.path.read_text()))
        assert memory(tmp_path, warnings=warnings).load() is None
        assert reason in warnings[0]
        assert [path.read_text() for path in tmp_path.iterdir()] == [spoilt] * times


def test_a_table_learned_on_another_map_is_set_aside_and_one_of_no_known_map_is_kept(tmp_path):
    warnings = []
    first = memory(tmp_path, warnings=warnings)
    first.store(TABLE)
    first.move_to("small")
    assert first.path.exists()
    first.store(TABLE)
    first.close()
    second = memory(tmp_path, warnings=warnings)
    assert (second.load(), second.site) == (TABLE, "small")
    second.move_to("large")
    assert second.load() is None
    assert "learned on another map" in warnings[0]
    assert [path.suffix for path in tmp_path.iterdir()] == [".aside-1"]


def test_a_file_of_the_first_release_opens_whole(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "released/lab%2Fone.estimator.json", tmp_path)
    assert memory(tmp_path).load() == TABLE


def test_each_policy_keeps_a_table_of_its_own(tmp_path):
    tables = {"a" * 64: TABLE, "b" * 64: TABLE.capped(1)}
    for policy, table in tables.items():
        own = memory(tmp_path, policy=policy)
        assert own.load() is None
        own.store(table)
        own.close()
    assert {policy: memory(tmp_path, policy=policy).load() for policy in tables} == tables


def test_a_failing_disk_is_reported_and_stops_nothing(tmp_path):
    (tmp_path / "file").touch()
    blocked = memory(tmp_path / "file")
    blocked.store(TABLE)
    blocked.close()
    assert "Cannot write" in blocked.problem


WRITERS = """
import os, sys, time
from pathlib import Path
from icl_robot.estimator import Table
from icl_robot.runtime.estimator_store import EstimatorStore
tables = [Table(keys=range(n), counts=[1] * n, means=[0] * n, variances=[0] * n) for n in (9, 3000)]
for _ in sys.stdin:
    if os.fork() == 0:
        memory = EstimatorStore(Path(sys.argv[1]), "/lab/one", "a" * 64, print)
        print(os.getpid(), flush=True)
        for turn in range(10**5):
            memory.store(tables[turn % 2])
            time.sleep(0.0003)
        os._exit(0)
    os.wait()
    print("dead", flush=True)
"""


def test_kill_9_at_random_moments_never_leaves_an_unreadable_file(tmp_path):
    first, moments = memory(tmp_path), random.Random(0)
    first.store(TABLE)
    first.close()
    pipes, sizes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}, set()
    with subprocess.Popen([sys.executable, "-c", WRITERS, tmp_path], **pipes) as parent:
        for _ in range(100):
            print(file=parent.stdin, flush=True)
            writer = int(parent.stdout.readline())
            time.sleep(moments.random() / 30)  # the random moment, not a wait for anything
            os.kill(writer, signal.SIGKILL)
            assert parent.stdout.readline() == "dead\n"
            sizes.add(len(first.load().keys))
    assert {9, 3000} <= sizes
