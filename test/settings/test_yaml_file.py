import pytest

from icl_robot.errors import UserError
from icl_robot.settings.scenario import Scenario
from icl_robot.settings.shipped import find_policy, share
from icl_robot.settings.training import TrainingConfig
from icl_robot.settings.yaml_file import load, read_yaml

CLEAN = "game: coin\npause_s: 0.001\nepisodes: 10\nrobots:\n  - {policy: coin_icl, rate_hz: 10.0}\n"


def scenario(tmp_path, content):
    path = tmp_path / "scenario.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load(Scenario, path)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "   \n\n"),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("0.001", '"0.001"'),
        CLEAN.replace("10.0", "10"),
        CLEAN.replace("episodes: 10", "episodes: 010"),
        CLEAN.replace("episodes: 10", "episodes: 1e1"),
        CLEAN.replace("episodes: 10", "episodes: '1e1'"),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(tmp_path, content):
    assert scenario(tmp_path, content) == scenario(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            CLEAN.replace("rate_hz", "rate_hx"),
            "robots.0: unknown key 'rate_hx'. Did you mean 'rate_hz'",
        ),
        (CLEAN.replace("10.0", "-3"), "rate_hz: -3 is not a valid rate"),
        (CLEAN.replace("10.0", "yes"), "should be a number"),
        (CLEAN.replace("episodes: 10", "episodes: 10\nseed: on"), "should be a number"),
        (CLEAN.replace("0.001", "nan"), "finite"),
        (CLEAN + "episodes: 3\n", "line 6.*'episodes' is given twice"),
        (CLEAN.replace("episodes: ", "episodes:\xa0"), "a no-break space"),
        (CLEAN.replace("  - ", "\t- "), "line 5"),
        (CLEAN.replace("coin_icl", "coin_ilc"), "Did you mean 'coin_icl'"),
        ((CLEAN + "# café").encode("cp1252"), "Save it as UTF-8"),
        ("", "key: value"),
        *(
            (CLEAN + f"seed: {value}", "line 6.*not valid YAML")
            for value in ("!!bool x", "!!timestamp x", "!!float ''", "!!int [1]", "!!map [1]")
        ),
        (CLEAN.replace("policy:", "name: a__b, policy:"), "single underscores"),
        (CLEAN + "#" * 10**6, "over the limit"),
        (
            "a: &a [1, 1]\n"
            + "".join(
                f"{'a' * (n + 1)}: &{'a' * (n + 1)} [*{'a' * n}, *{'a' * n}]\n"
                for n in range(1, 40)
            ),
            "aliases",
        ),
    ],
)
def test_a_faulty_file_gets_a_message_that_names_the_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        scenario(tmp_path, content)


def test_paths_start_at_the_file_or_at_home(tmp_path, home):
    for folder, name in ((tmp_path, "mine.onnx"), (home, "~/mine.onnx")):
        (folder / "mine.onnx").write_bytes(find_policy("coin_icl").read_bytes())
        found = scenario(tmp_path, CLEAN.replace("coin_icl", name)).robots[0].policy
        assert found == str(folder / "mine.onnx")


@pytest.mark.parametrize("path", sorted((share() / "config").glob("*.yaml")), ids=lambda p: p.stem)
def test_every_shipped_config_is_sound(path):
    config = load(Scenario if "robots" in read_yaml(path) else TrainingConfig, path)
    assert config.game.name if config.game else config.base.radius_m
