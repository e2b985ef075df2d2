"""Finds a file from its path, or from the bare name of one that ships with the package."""

from functools import cache
from pathlib import Path

from icl_robot.errors import UserError, suggest
from icl_robot.settings.base import anchored


@cache
def share() -> Path:
    """The folder that holds config/ and models/: an install's share folder, or the checkout."""
    package = Path(__file__).resolve().parents[1]
    if (package.parent / "package.xml").is_file():
        return package.parent
    return next(
        folder for prefix in package.parents if (folder := prefix / "share/icl_robot").is_dir()
    )


def find(name: str | Path, shelf: str, suffix: str, folder: Path | None = None) -> Path:
    """The file `name`, relative to `folder`, or else the shipped `shelf/name.suffix`."""
    path = anchored(name, folder)
    if path.is_file():
        return path
    shipped = {file.stem: file for file in (share() / shelf).glob(f"*{suffix}")}
    bare = str(name).removesuffix(suffix)
    if bare in shipped:
        return shipped[bare]
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the path of a {suffix} file.")
    raise UserError(
        f"There is no file {path}, and nothing of that name is shipped. {suggest(bare, shipped)}"
    )


def find_config(name: str | Path, folder: Path | None = None) -> Path:
    return find(name, "config", ".yaml", folder)


def find_policy(name: str | Path, folder: Path | None = None) -> Path:
    return find(name, "models", ".onnx", folder)
