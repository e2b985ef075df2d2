"""Swaps, rollbacks and shadows, on agents as plain objects."""

import shutil
from concurrent.futures import Future
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from made_policies import GAME, ROLE
from sensor_policies import SEEKER, seeker
from sensor_robot import ROOM, Robot, passing

from icl_robot.errors import UserError
from icl_robot.estimator import Estimator, Table
from icl_robot.policy.file import Policy
from icl_robot.runtime.controller import Controller
from icl_robot.runtime.grid.agent import Agent
from icl_robot.runtime.protocol import EstimatorUpdate, Observation, Status
from icl_robot.runtime.sensor.protocol import Decision, policy_id
from icl_robot.runtime.swapping import deployment, trial_load
from icl_robot.runtime.swapping.comparison import compare_rewards
from icl_robot.runtime.swapping.deployment import Deployment
from icl_robot.runtime.swapping.protocol import SwapRequest
from icl_robot.runtime.swapping.trial_load import Timing
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.settings.nodes import CPU, AgentSettings
from icl_robot.settings.world import World
from icl_robot.simulation.obstacles import Obstacles

IDS = count(1)


class AtOnce:
    """Does the thread's work in its place, so that the robot's clock need not wait for it."""

    def __init__(self, *_):
        self.shutdown = lambda wait: None

    def submit(self, work, *arguments):
        future = Future()
        try:
            future.set_result(work(*arguments))
        except UserError as error:
            future.set_exception(error)
        return future


@pytest.fixture(autouse=True)
def timing(monkeypatch):
    """What the trial load says of any file."""
    said = SimpleNamespace(load_s=0.01, decision_s=0.001)
    monkeypatch.setattr(deployment, "try_loading", lambda *_: Timing(**vars(said)))
    monkeypatch.setattr(deployment, "ThreadPoolExecutor", AtOnce)
    return said


@pytest.fixture
def files(tmp_path):
    return [seeker(tmp_path / f"{name}.onnx", gain) for name, gain in (("old", 1), ("new", 3))]


class Deployed:
    def __init__(self, path, remember=True):
        self.warnings = []
        settings = AgentSettings(policy=str(path), remember=remember)
        self.deployment = Deployment(settings, "/tb", self.warnings.append)
        current = self.deployment.current
        self.robot = Robot(current.policy)
        self.agent = self.robot.agent
        self.agent.controller.forget(current.table)
        self.deployment.start_shadow(self.agent)

    def ask(self, policy=None, shadow=False, number=None):
        path = policy and str(getattr(policy, "path", policy))
        request = SwapRequest(id=number or next(IDS), policy=path, shadow=shadow)
        while (reply := self.deployment.on_request(self.agent, request)).state == "working":
            self.robot.step()
            self.deployment.poll(self.agent, self.robot.now.steady_s)
        return reply

    def drive(self, goal):
        known = len(self.robot.told(EstimatorUpdate))
        assert self.robot.go(goal).finish().outcome == "reached"
        for estimator_update in self.robot.told(EstimatorUpdate)[known:]:
            self.deployment.learned(self.agent, estimator_update)

    @property
    def runs(self):
        return self.agent.controller.policy.sha256

    @property
    def episodes(self):
        return sum(self.agent.controller.estimator.table().counts)


def test_a_swap_takes_over_in_mid_goal_and_that_goal_teaches_neither_policy(files):
    (old, new), robot = files, (deployed := Deployed(files[0].path)).robot
    robot.arm().go(0.8j).run(1)
    assert deployed.ask(new).state == "done"
    assert (robot.finish().outcome, robot.told(EstimatorUpdate)) == ("reached", [])
    decisions = robot.told(Decision)
    first = [each.policy for each in decisions].index(policy_id(new.sha256))
    assert {each.policy for each in decisions[:first]} == {policy_id(old.sha256)}
    assert [each.step for each in decisions[first:]] == list(range(len(decisions) - first))
    assert np.diff([each.time_s for each in decisions]).max() < 0.15


@pytest.mark.parametrize("remember", [True, False])
def test_each_policy_keeps_what_it_learned_and_a_second_rollback_is_refused(files, remember):
    (old, new), deployed = files, Deployed(files[0].path, remember)
    deployed.robot.arm()
    deployed.drive(0.3)
    deployed.drive(0.6)
    deployed.ask(new)
    assert deployed.episodes == 0
    deployed.drive(0.9)
    comparison = deployed.deployment.describe(deployed.agent)["comparison"]
    assert (comparison["episodes"], comparison["other_episodes"]) == (1, 2)
    assert deployed.ask().state == "done"
    assert (deployed.runs, deployed.episodes) == (old.sha256, 2)
    assert (deployed.ask().state, deployed.runs) == ("refused", old.sha256)
    deployed.ask(new)
    assert deployed.episodes == 1


def test_swaps_shadows_and_rollbacks_outlast_a_restart_and_the_files_that_they_came_from(files):
    (old, new), first = files, Deployed(files[0].path)
    first.robot.arm()
    first.drive(0.3)
    first.ask(new)
    first.ask(old, shadow=True)
    first.deployment.close()
    new.path.write_text("overwritten")

    second = Deployed(old.path)
    assert (second.runs, second.agent.shadow.controller.policy.sha256) == (new.sha256, old.sha256)
    assert "since a swap" in second.warnings[0]
    assert second.deployment.describe(second.agent)["comparison"]["other_episodes"] == 1
    assert second.ask(number=777).state == "done"
    second.deployment.close()

    third = Deployed(old.path)
    assert (third.runs, third.episodes, third.agent.shadow) == (old.sha256, 1, None)
    assert third.ask(number=777).text.startswith("It restarted meanwhile, and runs old.onnx")


def test_a_new_policy_in_the_settings_replaces_a_swapped_one_and_can_be_rolled_back(
    files, tmp_path
):
    (old, new), newest = files, seeker(tmp_path / "newest.onnx", 2)
    Deployed(old.path).ask(new)
    edited = Deployed(newest.path)
    assert (edited.runs, "replaces new.onnx" in edited.warnings[0]) == (newest.sha256, True)
    edited.ask()
    assert edited.runs == Deployed(newest.path).runs == new.sha256


@pytest.mark.parametrize("spoilt", ["choices.json", "*.onnx"])
def test_a_damaged_store_falls_back_to_the_configured_policy(files, home, spoilt):
    Deployed(files[0].path).ask(files[1])
    for path in home.glob(f".local/state/icl_robot/tb.policies/{spoilt}"):
        path.write_bytes(path.read_bytes()[:50])
    again = Deployed(files[0].path)
    assert (again.runs, "cannot be restored" in again.warnings[0]) == (files[0].sha256, True)


def unfit(folder, kind):
    scan = SEEKER["inputs"]["obs"]
    imu = {"source": "topic", "topic": "imu", "field": "data"}
    if kind == "cut":
        (folder / "cut.onnx").write_bytes((folder / "new.onnx").read_bytes()[:200])
    return {
        "cut": lambda: folder / "cut.onnx",
        "missing": lambda: folder / "nowhere.onnx",
        "same": lambda: shutil.copy(folder / "old.onnx", folder / "copy.onnx"),
        "grid": lambda: "coin_icl",
        "topic": lambda: seeker(folder / "imu.onnx", inputs={"obs": [*scan[:2], imu, scan[3]]}),
        "aimless": lambda: passing(folder, {"source": "constant", "value": 0.2}),
        "rate": lambda: seeker(folder / "fast.onnx", rate_hz=1000),
    }[kind]()


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        ("cut", "not a whole ONNX model"),
        ("missing", "There is no file"),
        ("same", "the same file"),
        ("grid", "reads no sensors"),
        ("topic", "Nothing is arriving on imu"),
        ("aimless", "sets off by itself"),
        ("rate", "takes 1 ms to decide, and this robot has 0.5 ms"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_and_the_robot_never_notices(
    files, tmp_path, kind, reason
):
    robot = (deployed := Deployed(files[0].path)).robot.arm().go(1.7).run(0.5)
    reply = deployed.ask(unfit(tmp_path, kind))
    assert (reply.state, reason in reply.text) == ("refused", True), reply.text
    decisions = robot.run(0.3).told(Decision)
    assert [each.step for each in decisions] == list(range(len(decisions)))
    assert np.diff([each.time_s for each in decisions]).max() < 0.15
    assert (robot.outcomes, len(deployed.agent.policies)) == ([], 1)
    assert Deployment(AgentSettings(policy=str(files[0].path)), "/tb", print).history.earlier == ()


def test_a_file_that_is_slow_to_load_is_taken_only_by_a_robot_that_stands(files, timing):
    timing.load_s, deployed = 0.5, Deployed(files[0].path)
    deployed.robot.arm().go(1.5).run(0.5)
    assert "Stop the robot first" in deployed.ask(files[1]).text
    deployed.robot.watchdog.stop(Reason.EMERGENCY)
    deployed.robot.run(0.1)
    assert deployed.ask(files[1]).state == "done"


def test_a_shadow_moves_nothing_and_is_told_where_the_watchdog_would_have_held_it(files, tmp_path):
    turner = seeker(
        tmp_path / "turner.onnx", outputs={"out": [{"target": "none"}, {"target": "angular.z"}]}
    )
    deployed, alone = Deployed(turner.path), Robot(turner)
    rammer = passing(tmp_path, {"source": "constant", "value": 0.2})
    for robot in (deployed.robot, alone):
        robot.base.obstacles = Obstacles(
            World(**ROOM, boxes=[{"at_m": (0.22, 0), "size_m": (0.1, 0.4)}])
        )
    assert deployed.ask(rammer, shadow=True).state == "done"
    alone.run(deployed.robot.now.steady_s - alone.now.steady_s)
    for robot in (deployed.robot, alone):
        robot.arm().go(-1 + 0.1j).run(4)
    assert deployed.robot.base.pose == alone.base.pose
    shadows, made = deployed.agent.shadow_outbox, deployed.robot.told(Decision)
    assert [each.stamps_s[0] for each in shadows] == [each.stamps_s[0] for each in made]
    assert (shadows[4].held, shadows[-1].held) == (True, False)
    figures = deployed.deployment.describe(deployed.agent)["shadow"]
    assert (figures["disagreed"], figures["mean_speed_m_s"]) == pytest.approx((1, 0.2))
    assert figures["held"] == np.mean([each.held for each in shadows])
    assert "decides 7 times" in deployed.ask(seeker(tmp_path / "odd.onnx", rate_hz=7), True).text
    assert deployed.ask(seeker(tmp_path / "half.onnx", rate_hz=5), True).state == "done"
    shadows.clear()
    deployed.robot.run(2)
    assert len(shadows) == 10
    assert deployed.ask(shadow=True).state == "done"
    assert (deployed.agent.shadow, deployed.runs) == (None, turner.sha256)


def test_a_grid_agent_is_shadowed_at_once_and_swapped_between_episodes():
    deployed = Deployment(AgentSettings(policy="coin_icl"), "/robot_0", print)
    agent, numbers = Agent(Controller(deployed.current.policy)), count(1)

    def observe(episode, step, status=Status.MOVE):
        values = GAME.observe(0)[0] * 1.0
        agent.receive(
            Observation(ROLE.layout_id, 1, episode, next(numbers), step, status, 5.0, values)
        )
        agent.heard_s = 0.0
        return agent.decide(), agent.follow(), agent.learn()

    def ask(number, policy, shadow=False):
        request = SwapRequest(id=number, policy=policy, shadow=shadow)
        for _ in range(3):
            reply = deployed.on_request(agent, request)
            deployed.poll(agent, 0.0)
        return reply

    observe(0, 0)
    assert "not made for the observations" in ask(1, "warehouse").text
    assert ask(2, "coin_best", shadow=True).state == "done"
    made, followed, _ = observe(0, 1)
    best = Controller("coin_best")
    best.reset(0).step = 1
    assert followed == made._replace(action=best.act(GAME.observe(0)[0]))
    assert ask(3, "coin_best").text == "It takes over when this episode ends."
    assert len(observe(0, 2, Status.ENDED)[2]) == 1
    assert ask(3, "coin_best").state == "done"
    assert (agent.controller.policy.sha256, agent.shadow) == (best.policy.sha256, None)
    assert observe(1, 0)[0].episode == 1


def rewards(*values):
    estimator = Estimator()
    estimator.update([0] * len(values), values)
    return estimator.table()


def test_rewards_are_compared_only_when_there_are_enough_and_with_an_honest_interval():
    assert compare_rewards(Table(), Table(), "old")["verdict"] == "too few"
    assert compare_rewards(rewards(*[1] * 9), rewards(*[0] * 99), "old")["verdict"] == "too few"
    low, high = rewards(*[0, 1] * 5), rewards(*[1, 2] * 5)
    better = compare_rewards(high, low, "old")
    assert (better["verdict"], compare_rewards(low, high, "old")["verdict"]) == ("better", "worse")
    assert better["ci95"] == pytest.approx(2.262 * (0.5 / 9) ** 0.5, rel=0.01)  # t with 9 degrees
    assert compare_rewards(low, low, "old")["text"].startswith("No clear difference from old")


def test_a_trial_load_times_a_file_in_another_process_and_passes_on_its_refusal():
    path = Policy.load("coin_icl").path
    assert 0 < min(trial_load.try_loading(path.read_bytes(), path, CPU)) < 1
    with pytest.raises(UserError, match="not a whole ONNX model"):
        trial_load.try_loading(b"junk", path, CPU)
