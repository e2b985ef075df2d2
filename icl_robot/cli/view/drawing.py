"""Draws a picture of a board in the terminal."""

from rich.text import Text

from icl_robot.games.picture import Picture, Thing


def board(picture: Picture) -> Text:
    """Three characters a cell."""
    covering = {(thing.row, thing.column): thing for thing in picture.things}
    lines = [
        Text.assemble(*(_cell(covering.get((row, column))) for column in range(picture.columns)))
        for row in range(picture.rows)
    ]
    return Text("\n", no_wrap=True).join(lines)


def _cell(thing: Thing | None) -> tuple[str, str]:
    if thing is None:
        return " · ", "bright_black"
    if thing.kind == "wall":
        return "███", "bright_black"
    style = f"bold black on {thing.colour}" if thing.kind == "agent" else thing.colour
    return thing.glyph.center(3), style
