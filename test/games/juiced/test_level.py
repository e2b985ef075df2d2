import pytest

from icl_robot.errors import UserError
from icl_robot.games.catalogue import make_game
from icl_robot.settings.choice import game_of

CLEAN = "map: |\n  #a.H\n  R.oC\nmoves: 7\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "mine.yaml").write_bytes(text.encode())
        (tmp_path / "config.yaml").write_text("game: {name: juiced, level: mine.yaml}")
        return make_game(game_of(tmp_path / "config.yaml")).level

    return read


def test_a_level_is_found_beside_the_config_that_names_it(read):
    level = read(CLEAN)
    assert (level.rows, level.moves) == (["#a.H", "R.oC"], 7)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("H\n", "H\t\n"),
    ],
)
def test_a_file_as_people_save_it_is_the_same_level(read, text):
    assert read(text) == read(CLEAN)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("HR./.xC", "row 1, column 1 .*'x' is not a cell"),
        ("H R/..C", "row 0, column 1 .*a space"),
        ("HR/..C/...", "row 0, column 2 .*2 cells and others have 3"),
        ("HR./..C./...", "row 1, column 3 .*4 cells"),
        ("HR./.HC", "row 1, column 1 .*second human"),
        ("HRR/..C", "row 0, column 2 .*second robot"),
        ("H../..C", "no robot"),
        ("HR.", "no customer"),
        ("HRC/A.2", "row 1, column 2 .*no orange cabinet"),
        ("HRC/A1E", "row 1, column 1 .*equally near"),
        ("HRC" + "." * 30, "row 0, column 20 .*at most 20"),
        ("", "no rows"),
    ],
)
def test_a_faulty_map_is_refused_with_its_place(read, rows, message):
    with pytest.raises(UserError, match=f"mine.yaml: map: .*{message}"):
        read("map: |\n" + "".join(f"  {row}\n" for row in rows.split("/")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("map:\n  HR.\n  ..C\n", r"map: \|"),
        ("map: [HR., ..C]", r"map: \|"),
        (CLEAN + "format_version: 2", "format_version is 2"),
        (CLEAN + "pay: {fruits: 1}", "Did you mean 'fruit'"),
    ],
)
def test_other_mistakes_name_their_fix(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)
