import json
import os
import subprocess
import sys
from hashlib import sha256

import numpy as np
import onnx
import pytest
from made_policies import GAME, ROLE, recurrent_model, recurrent_policy

from icl_robot.errors import UserError
from icl_robot.games.actions import Discrete
from icl_robot.games.catalogue import make_game
from icl_robot.policy.file import Policy
from icl_robot.policy.metadata import outcome_keys
from icl_robot.policy.sampling import draw
from icl_robot.runtime.controller import Controller
from icl_robot.settings.choice import Choice
from icl_robot.settings.shipped import find_policy, share


@pytest.mark.parametrize("path", sorted((share() / "models").glob("*.onnx")), ids=lambda p: p.stem)
def test_each_shipped_policy_is_small_labelled_and_passes_its_own_test(path):
    metadata = Policy.load(path).metadata
    assert path.stat().st_size < 2_000_000
    assert metadata.test_vectors
    assert metadata.method
    assert metadata.method.startswith("Scripted") or metadata.score.episodes
    assert b"site-packages" not in path.read_bytes()


def with_metadata(path, **changes):
    model = onnx.load(path)
    model.metadata_props[0].value = json.dumps(json.loads(model.metadata_props[0].value) | changes)
    return model.SerializeToString()


def with_other_weights(path):
    model = onnx.load(path)
    model.graph.initializer[0].raw_data = model.graph.initializer[0].raw_data[4:] + bytes(4)
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.read_bytes()[:900], "not a whole ONNX model"),
        (lambda path: b"", "not a whole ONNX model"),
        (lambda path: b"version https://git-lfs", "not a whole ONNX model"),
        (lambda path: with_metadata(path, format_version=3), "Upgrade icl_robot"),
        (lambda path: with_metadata(path, state_size=0), "does not fit its metadata"),
        (lambda path: with_metadata(path, key="grid"), "holds 64 numbers"),
        (with_other_weights, "fails its own test"),
    ],
)
def test_a_spoilt_file_gets_one_message(cli, tmp_path, spoil, message):
    path = recurrent_policy(tmp_path / "policy.onnx").path
    path.write_bytes(spoil(path))
    result = cli("inspect", path)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1


def test_a_plain_model_is_no_policy(cli, tmp_path):
    (tmp_path / "model.onnx").write_bytes(recurrent_model().SerializeToString())
    assert "not a policy file" in cli("evaluate", tmp_path / "model.onnx").stderr


def test_a_missing_file_is_named(cli):
    result = cli("inspect", "nowhere/p.onnx")
    assert result.exit_code == 2
    assert "nowhere/p.onnx" in result.stderr


def test_inspect_tells_what_a_policy_is(cli):
    facts = json.loads(cli("inspect", "coin_icl", "--json").stdout)
    assert (facts["path"], facts["key"]) == (str(find_policy("coin_icl")), "partner_aware_outcome")
    assert "partner_aware_icl" in cli("inspect", "coin_icl").stdout


def test_a_policy_for_another_game_or_field_order_is_refused(tmp_path):
    with pytest.raises(UserError, match="for the game 'coin', not 'warehouse'"):
        Policy.load("coin_icl").check_fits(make_game(Choice(name="warehouse")), 0)
    fields = (ROLE.fields[0], ROLE.fields[2], ROLE.fields[1], *ROLE.fields[3:])
    swapped = recurrent_policy(
        tmp_path / "p.onnx", role=type(ROLE)(**{**ROLE.model_dump(), "fields": fields})
    )
    assert swapped.role.size == ROLE.size
    with pytest.raises(UserError, match=r"has gathered\[3\] where agent 0 of this game has colour"):
        swapped.check_fits(GAME, 0)


def test_an_unknown_provider_is_refused():
    with pytest.raises(UserError, match="Did you mean 'CPUExecutionProvider'"):
        Policy.load("coin_icl", ["CpuExecutionProvider"])


def test_draws_are_the_same_alone_and_in_a_batch_and_never_change():
    episodes, steps = np.arange(50, dtype=np.uint64), np.arange(50, dtype=np.uint64) % np.uint64(7)
    assert draw(9, 1, episodes, steps).tolist() == [draw(9, 1, e, e % 7) for e in range(50)]
    assert draw(1, 2, 3, 4) == 0.32086919940824654  # stored bags replay by this


def test_sampling_follows_the_softmax_at_any_scale():
    n, chances = 20_000, np.array([0.6, 0.0, 0.3, 0.1])
    scores = np.tile(np.log(chances + 1e-30) + 5000, (n, 1)).astype(np.float32)
    draws = draw(0, 0, np.arange(n, dtype=np.uint64), np.zeros(n, np.uint64))
    assert np.bincount(Discrete("abcd").pick(scores, "sample", draws)) / n == pytest.approx(
        chances, abs=0.01
    )


def test_a_policy_file_cannot_make_us_read_another_file(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = onnx.load(recurrent_policy(tmp_path / "p.onnx").path)
    onnx.save(model, "split.onnx", save_as_external_data=True, location="weights")
    assert "in another file" in cli("inspect", "split.onnx").stderr


def test_scores_that_are_not_numbers_make_no_move(cli, tmp_path):
    model = onnx.load(recurrent_policy(tmp_path / "p.onnx").path)
    weights = model.graph.initializer[0]
    weights.raw_data = np.full(list(weights.dims), np.nan, np.float32).tobytes()
    onnx.save(model, path := tmp_path / "nan.onnx")
    path.write_bytes(with_metadata(path, test_vectors=[]))
    assert "NaN or infinite, so no move" in cli("evaluate", path).stderr
    with pytest.raises(UserError, match="NaN or infinite, so no move"):
        Controller(path).act(GAME.observe(0))


def test_a_key_of_several_fields_tells_every_combination_apart():
    role = Policy.load("coin_icl").role
    seen = np.zeros((3 * 5**3, role.size))
    seen[:, np.r_[role.span("colour"), role.span("gathered")]] = list(np.ndindex(3, 5, 5, 5))
    assert outcome_keys(role, "colour + gathered", seen).tolist() == list(range(len(seen)))


def test_running_a_policy_leaves_no_telemetry_id_in_the_home_folder(tmp_path):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("ORT", "CI"))}
    script = "import icl_robot; icl_robot.Controller('coin_icl')"
    subprocess.run([sys.executable, "-c", script], env=kept | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.rglob("*"))


def test_every_released_policy_is_still_shipped_since_old_bags_hold_only_its_hash():
    released = "103dfbf7 882f2c24 cf7bdfb5 61739a82 2ede4f85 a8eee9b8 98790fc9 75fe4263 0b7c482e"
    shipped = {sha256(path.read_bytes()).hexdigest()[:8] for path in share().glob("models/*.onnx")}
    assert set(released.split()) <= shipped
