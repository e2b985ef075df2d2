import sys

import numpy as np
import pytest
from PIL import Image, ImageColor
from recorded_run import Run, altered, where

from icl_robot.games.coin.game import COLOURS
from icl_robot.settings.choice import Choice


def test_a_gif_has_a_frame_for_each_move_of_each_episode(coin, bag_of, cli, tmp_path):
    path = tmp_path / "two.gif"
    assert cli("replay", bag_of(coin), "--gif", path, "--episode", 7, "--episode", 2).exit_code == 0
    with Image.open(path) as image:
        assert image.n_frames == 42
        pixels = np.asarray(image.convert("RGB"), int)
    for colour in COLOURS.values():
        assert (np.abs(pixels - ImageColor.getrgb(colour)).max(axis=2) < 16).sum() > 1000


def test_an_episode_plays_to_its_recorded_reward(coin, bag_of, cli):
    reward = coin[where(coin, "results", episode=4)[0]].content.rewards[0]
    shown = cli("replay", bag_of(coin), "--episode", 4).stdout
    assert shown.count("Episode 4: move") == 20
    assert f"Episode 4: reward {reward:g}\n" in shown


def test_a_later_run_is_chosen_by_its_number(recurrent, bag_of, cli):
    run = Run([recurrent] * 2).play(1)
    run.start_floor()
    bag = bag_of(run.play(3).said)
    assert "run 1 has 0 to 0; run 2 has 0 to 2" in cli("replay", bag, "--episode", 2).stderr
    assert "Episode 2 of run 2" in cli("replay", bag, "--episode", 2, "--run", 2).stdout


@pytest.mark.parametrize(
    "change",
    [{"rewards": (99.0, 99.0)}, {"moves": ((5, 9),)}, {"moves": ((0, 10**30),)}, {"goals": ()}],
)
def test_a_result_that_the_game_does_not_give_is_not_drawn(coin, bag_of, cli, change):
    result = cli("replay", bag_of(altered(coin, where(coin, "results")[0], **change)), "--play")
    assert (result.exit_code, "does not come out as" in result.stderr) == (2, True)


def test_a_bag_makes_us_import_no_code_and_read_no_file(coin, bag_of, cli, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    (tmp_path / "private.yaml").write_text("password: swordfish")
    monkeypatch.syspath_prepend(tmp_path)
    for game, said in (
        (Choice(name="planted:Game"), "may not make us import"),
        (Choice(name="juiced", level=str(tmp_path / "private.yaml")), "it is not read"),
    ):
        result = cli("replay", bag_of(altered(coin, where(coin, "info")[0], game=game)), "--play")
        assert (result.exit_code, said in result.stderr) == (2, True)
    assert "planted" not in sys.modules
