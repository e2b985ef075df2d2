"""The researcher's loop, and runs that meet with accidents."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from icl_robot.errors import RunError, UserError
from icl_robot.policy.file import Policy
from icl_robot.settings.training import TrainingConfig, load_config
from icl_robot.training import run as running
from icl_robot.training.run import make_learner, train
from icl_robot.training.run_folder import RunFolder
from icl_robot.training.seeds import interval

TINY = {"name": "coin", "rows": 2, "columns": 3, "coins_per_colour": 1, "moves": 2}
SETTINGS = {"game": TINY, "steps": 1000, "boards": 64, "score_episodes": 20}
RELEASED = Path(__file__).parents[1] / "released"


def learner(**changes):
    return make_learner(TrainingConfig(**SETTINGS | changes))


def stored(path):
    return torch.load(path)["learner"]


@pytest.fixture
def config(tmp_path):
    (path := tmp_path / "tiny.yaml").write_text(json.dumps(SETTINGS | {"reward": "icl"}))
    return path


def test_set_reaches_into_a_choice_whether_it_is_whole_a_name_or_left_out(config):
    words = [
        "game.moves=3",
        "reward.forgetting=0.5",
        "rule.learning_rate=1e-4",
        "network=recurrent",
    ]
    settings = load_config(config, [*words, "seed=1"], seed=2, steps=None)
    assert settings.game.model_dump() == TINY | {"moves": 3}
    assert settings.reward.model_dump() == {"name": "icl", "forgetting": 0.5}
    assert settings.rule.model_dump() == {"name": "ppo", "learning_rate": 1e-4}
    assert (settings.network.name, settings.seed, settings.steps) == ("recurrent", 2, 1000)


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("steps", "should be like rule.learning_rate=1e-3"),
        ("step=5", "Did you mean 'steps'"),
        ("steps.many=5", "has no keys"),
        ("rule.learning_rat=1", "Did you mean 'learning_rate'"),
        ("rule.gamma=0.9", "Here it is 'discount'"),
        ("rule=mappo", "critic: central"),
        ("rule={", "not valid YAML"),
    ],
)
def test_a_wrong_set_is_refused_before_anything_is_written(cli, config, tmp_path, word, message):
    result = cli("train", config, "--out", tmp_path / "run", "--set", word)
    assert (result.exit_code, (tmp_path / "run").exists()) == (2, False)
    assert message in result.stderr


def test_seeds_give_one_plot_and_an_interval(cli, config, tmp_path):
    words = ["train", config, "--out", tmp_path / "runs", "--seeds", 2, "--seed", 5, "--json"]
    result = json.loads(cli(*words, "--set", "network=tog").stdout)
    first, second = (each["training_reward"] for each in result["seeds"])
    assert [each["seed"] for each in result["seeds"]] == [5, 6]
    assert result["ci95"] == pytest.approx(12.706 * abs(first - second) / 2)
    assert Path(result["plot"]).read_bytes().startswith(b"\x89PNG")
    assert interval(np.arange(31))[1] == pytest.approx(2.042 * np.sqrt(31 * 32 / 12 / 31), rel=1e-3)
    assert "seed_5" in cli("export", tmp_path / "runs", "--out", tmp_path / "p.onnx").stderr
    assert "holds other files" in cli("train", config, "--out", tmp_path, "--seeds", 2).stderr


def test_the_best_evaluation_is_kept_and_another_run_can_start_from_it(tmp_path, monkeypatch):
    rewards = iter([1.0, 3.0, 2.0])
    monkeypatch.setattr(running, "validate", lambda *_: (next(rewards), "argmax"))
    train(learner(evaluate_every=400), tmp_path / "a")
    folder = RunFolder(tmp_path / "a")
    evaluated = [row for row in folder.rows() if "evaluation_reward" in row]
    assert torch.load(folder.best)["steps"] == evaluated[1]["steps"] < evaluated[2]["steps"]
    still = {"name": "ppo", "learning_rate": 1e-20}
    train(learner(start_from=folder.path, seed=1, rule=still), tmp_path / "b")
    weights = stored(tmp_path / "b/checkpoint.pt")["weights"]
    torch.testing.assert_close(weights[:1000], stored(folder.best)["weights"][:1000])  # the actor's
    with pytest.raises(UserError, match="do not fit this run"):
        train(learner(start_from=folder.path, game="coin"), tmp_path / "c")
    assert not (tmp_path / "c").exists()


def test_tensorboard_gets_ppos_figures_once_across_a_resume(tmp_path):
    from tensorboardX.proto.event_pb2 import Event

    for steps in (500, 1000):
        train(learner(steps=steps, evaluate_every=500), tmp_path)
    (file,) = (tmp_path / "tensorboard").iterdir()
    data, events = file.read_bytes(), []
    while data:  # a record is its length, a checksum, the event and a checksum
        end = 12 + int.from_bytes(data[:8], "little")
        events.append(Event.FromString(data[12:end]))
        data = data[end + 4 :]
    assert [each.step for each in events[1:]] == [
        row["steps"] for row in RunFolder(tmp_path).rows()
    ]
    figures = (
        "policy_loss",
        "value_loss",
        "entropy",
        "approx_kl",
        "clip_fraction",
        "explained_variance",
    )
    expected = {"rollout/reward", "eval/evaluation_reward", *(f"train/{each}" for each in figures)}
    assert expected < {value.tag for value in events[-1].summary.value}


def test_a_run_that_lost_its_checkpoint_is_not_trained_over(tmp_path):
    train(learner(), tmp_path)
    (tmp_path / "checkpoint.pt").unlink()
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(UserError, match=r"no checkpoint\.pt to go on from"):
        train(learner(steps=2000), tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_what_a_crash_leaves_behind_blocks_nothing(tmp_path):
    (tmp_path / ".settings.yaml.partial").write_text("game: co")
    train(learner(), tmp_path)
    first, *rest = (tmp_path / "metrics.jsonl").read_bytes().splitlines(keepends=True)
    damage = [b'{"steps": 1\x00\xff\n', b"[]\n", b'{"steps": "x", "seconds": 1}\n']
    (tmp_path / "metrics.jsonl").write_bytes(b"".join([first, *damage, *rest, b'{"ste']))
    train(learner(steps=2000), tmp_path)
    steps = [row["steps"] for row in RunFolder(tmp_path).rows()]
    assert steps == list(range(256, 2049, 128))


@pytest.mark.parametrize("file", ["metrics.jsonl", ".checkpoint.pt.partial"])
def test_a_full_disk_stops_the_run_with_a_message_and_it_resumes(tmp_path, file):
    def fill(row):
        (tmp_path / file).unlink(missing_ok=True)
        (tmp_path / file).symlink_to("/dev/full")

    with pytest.raises(RunError, match=r"No space left.*the same command resumes"):
        train(learner(), tmp_path, fill)
    (tmp_path / file).unlink(missing_ok=True)
    assert train(learner(), tmp_path)["steps"] >= 1000


@pytest.mark.parametrize("name", ["coin", "spread"])
def test_a_run_of_format_1_exports_the_same_policy_and_its_command_resumes(cli, tmp_path, name):
    run = shutil.copytree(RELEASED / f"{name}_run", tmp_path / "run")
    old, config = Policy.load(run / "policy.onnx"), RELEASED / f"{name}_run.yaml"
    if name == "coin":
        assert cli("export", run, "--out", tmp_path / "new.onnx").exit_code == 0
        new = Policy.load(tmp_path / "new.onnx")
        assert (old.metadata.format_version, new.metadata.format_version) == (1, 2)
        assert (new.metadata.score, new.metadata.table) == (old.metadata.score, old.metadata.table)
    assert cli("evaluate", old.path, "--config", config, "--episodes", 2).exit_code == 0
    for steps in (1000, 1500):
        settings = RunFolder(run).continuing(load_config(config, steps=steps))
        assert train(make_learner(settings), run)["steps"] >= steps
    assert RunFolder(run).config().reward.model_dump() in (
        {"name": "own"},
        {"name": "icl", "of": "own"},
    )


def test_a_bag_of_version_1_replays(cli):
    policy = RELEASED / "coin_run/policy.onnx"
    result = cli("replay", RELEASED / "coin_bag", "--policy", policy, "--json")
    assert (result.exit_code, json.loads(result.stdout)["checked"]["moves"]["confirmed"]) == (0, 12)
