"""The one rule for the files that commands write."""

import click
import pytest
from click.testing import CliRunner

from icl_robot.cli.options import output_option
from icl_robot.errors import UserError


@click.command()
@output_option("--page", ".html")
@output_option("--table")
def writes(page, table):
    for path in filter(None, (page, table)):
        path.write_text("new")


def run(*words):
    return CliRunner().invoke(writes, words, catch_exceptions=False)


@pytest.fixture
def kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link.html").symlink_to("kept.html")
    (tmp_path / "kept.html").write_text("old")
    return tmp_path / "kept.html"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--page kept.html", "kept.html exists.*--force"),
        ("--page link.html", "link.html exists"),
        ("--page new.html --table kept.html", "kept.html exists"),
        ("--page kept --force", "ends in .html"),
        ("--table . --force", "a folder"),
        ("--page kept.html --table link.html --force", "--page and --table are both"),
    ],
)
def test_an_output_is_refused_before_anything_is_written(kept, words, message):
    with pytest.raises(UserError, match=message):
        run(*words.split())
    assert kept.read_text() == "old"
    assert not kept.with_name("new.html").exists()


def test_force_replaces_a_file_and_a_device_needs_none(kept):
    assert run("--page", "kept.html", "--force").exit_code == 0
    assert kept.read_text() == "new"
    assert run("--page", "/dev/null").exit_code == 0
    assert run("--help").output.count("--force") == 1


@pytest.mark.parametrize(
    "words", ["inspect {}", "sim {}", "report {}", "replay {}", "evaluate coin_icl --trace {}"]
)
def test_a_path_that_is_too_long_gets_one_message(cli, words):
    result = cli(*words.format("x" * 300).split())
    assert result.exit_code == 2
    assert "name too long" in result.stderr
