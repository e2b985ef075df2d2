"""Draws a picture of a board in the terminal."""

from rich.console import RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from icl_robot.games.picture import Picture, Thing


def board(picture: Picture, columns: int) -> RenderableType:
    """In a frame, with its legend beside it. Cells are narrower where `columns` asks for that."""
    width = next((each for each in (3, 2) if each * picture.columns + 4 <= columns), 1)
    covering = {(thing.row, thing.column): thing for thing in picture.things}
    lines = [
        Text.assemble(
            *(_cell(covering.get((row, column)), width) for column in range(picture.columns))
        )
        for row in range(picture.rows)
    ]
    frame = Panel.fit(Text("\n", no_wrap=True).join(lines))
    labelled = {thing.label: thing for thing in picture.things if thing.label}
    if not labelled:
        return frame
    entries = [Text.assemble(_cell(labelled[label], 3), f" {label}") for label in sorted(labelled)]
    tall = max(picture.rows + 2, (len(entries) + 1) // 2)
    legend = [Text("\n").join(entries[at : at + tall]) for at in range(0, len(entries), tall)]
    beside = Table.grid(padding=(0, 1))
    beside.add_column(no_wrap=True)
    beside.add_row(frame, *legend)
    return beside


def _cell(thing: Thing | None, width: int) -> tuple[str, str]:
    if thing is None:
        return "·".center(width), "bright_black"
    if thing.kind == "wall":
        return "█" * width, "bright_black"
    style = f"bold black on {thing.colour}" if thing.kind == "agent" else thing.colour
    return thing.glyph[-width:].center(width), style
