"""A board as a spectator sees it. The terminal, GIFs and RViz all draw from this."""

from typing import Literal

from pydantic import Field

from icl_robot.settings.base import Settings

MAX_DRAWN_SIDE = 1024
_PAINTS = ("#ef5350", "#66bb6a", "#42a5f5", "#ffca28", "#ab47bc", "#26c6da", "#ff7043", "#d4e157")


def robot_colour(index: int) -> str:
    return _PAINTS[index % len(_PAINTS)]


class Thing(Settings):
    row: int
    column: int
    kind: Literal["wall", "fixture", "goal", "item", "agent"]
    glyph: str
    """One or two narrow characters."""
    colour: str = "#9e9e9e"
    agent: int | None = None
    """The agent that this is, or that heads for this goal."""
    label: str = ""
    """What the legend calls it."""


class Picture(Settings):
    rows: int = Field(0, ge=0, le=MAX_DRAWN_SIDE)
    columns: int = Field(0, ge=0, le=MAX_DRAWN_SIDE)
    things: tuple[Thing, ...] = ()
    """Later things cover earlier ones."""
    captions: tuple[str, ...] = ()
    """A few words on each agent, such as what it carries."""
