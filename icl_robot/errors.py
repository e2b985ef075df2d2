"""The errors that are reported as one message, without a traceback."""

import errno
import re
import shlex
import sys
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class UserError(ValueError):
    """Bad input. The message gives the value, what was expected and the fix.

    Commands and nodes print it without a traceback and exit with status 2.
    """


class RunError(RuntimeError):
    """A valid request could not be completed. One message, and exit status 1."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest choice, or all of them."""
    known = sorted(choices)
    nearest = get_close_matches(word, known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known)}."


BAD_PATH = (errno.ENAMETOOLONG, errno.ELOOP, errno.ENOTDIR, errno.EISDIR, errno.EACCES)
"""The OS errors that mean bad input."""


def os_error(error: OSError) -> str:
    """The message for an OSError that no caller has handled."""
    place = f"{error.filename}: " if error.filename else ""
    remedy = " Check the path." if error.errno in BAD_PATH else ""
    return f"{place}{error.strerror or error}.{remedy}"


_EXTRAS = {
    "wrap": ("onnx",),
    "train": ("torch", "onnxscript", "tensorboardX"),
    "maps": ("PIL",),
    "plots": ("matplotlib", "jinja2"),
    "bags": ("rosbags", "zstandard"),
    "physics": ("mujoco",),
    "navigation": ("numba",),
    "pettingzoo": ("pettingzoo", "gymnasium"),
}


def missing_module(error: ModuleNotFoundError, command: str | None = None) -> str:
    """Says how to install an optional dependency, with all else that the command will need."""
    module = (error.name or "").partition(".")[0]
    if module == "rclpy":
        return (
            "This needs ROS 2, and rclpy cannot be imported. Source a ROS 2 installation, or on "
            f"x86-64 Linux install the community wheels into a venv: `{_pip_command('ros')}`. "
            "Without ROS you can still use train, export, evaluate, inspect, reproduce, wrap, "
            "replay, report and the Python API."
        )
    extra = next((name for name, modules in _EXTRAS.items() if module in modules), None)
    training = command in ("train", "export", "reproduce")
    if training and extra in ("wrap", "maps", "navigation", "plots"):
        extra = "train"
    elif command in ("replay", "report") and extra in ("maps", "plots"):
        extra = "bags"
    how = f"the extra {extra!r}: `{_pip_command(extra)}`" if extra else "it with pip"
    return f"This needs the module {module!r}, which {sys.executable} lacks. Install {how}."


def _pip_command(extra: str) -> str:
    """The command never names icl_robot, which pip would look for on PyPI."""
    from importlib.metadata import requires

    if ((root := Path(__file__).resolve().parents[1]) / "package.xml").is_file():
        wanted = ["--editable", f"{root}[{extra}]"]
    else:
        lines = [line for line in requires("icl_robot") or () if f'extra == "{extra}"' in line]
        wanted = [
            re.sub(r" ?(;|and) extra == .*", "", line) for line in lines
        ]  # other markers stay
    return shlex.join([sys.executable, "-m", "pip", "install", *wanted])
