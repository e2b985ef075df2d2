"""Draws frames as an animated GIF."""

from collections.abc import Sequence
from functools import cache

from PIL import Image, ImageDraw

from icl_robot.games.picture import Thing
from icl_robot.recording.animation import BACKGROUND, FINE, FLOOR, INK, WALL, encode_gif, font
from icl_robot.recording.grid.film import Frame

BOARD_PX = 352
MARGIN_PX, LINE_PX, TEXT_PX = 14, 21, 14


def gif(frames: Sequence[Frame]) -> bytes:
    picture = frames[0].picture
    cell_px = min(max(BOARD_PX // max(picture.rows, picture.columns, 1), 18), 64)
    texts = {text for frame in frames for text in (frame.title, *frame.lines)}
    text_px = max(round(font(TEXT_PX).getlength(text[:100])) for text in texts)
    size = (
        max(picture.columns * cell_px, text_px) + 2 * MARGIN_PX,
        picture.rows * cell_px + (1 + len(frames[0].lines)) * LINE_PX + 3 * MARGIN_PX,
    )
    return encode_gif(lambda at: _draw(frames[at], size, cell_px), [x.seconds for x in frames])


def _draw(frame: Frame, size: tuple[int, int], cell_px: int) -> Image.Image:
    image, picture = Image.new("RGB", size, BACKGROUND), frame.picture
    left, top = (size[0] - picture.columns * cell_px) // 2, LINE_PX + 3 * MARGIN_PX // 2
    cells: dict[tuple[int, int], list[Thing]] = {}
    for thing in picture.things:
        plain = thing.model_copy(update={"row": 0, "column": 0})
        cells.setdefault((thing.row, thing.column), []).append(plain)
    for row in range(picture.rows):
        for column in range(picture.columns):
            tile = _tile(tuple(cells.get((row, column), ())), cell_px)
            image.paste(tile, (left + column * cell_px, top + row * cell_px))
    pen = ImageDraw.Draw(image)
    pen.text((MARGIN_PX, MARGIN_PX), frame.title, INK, font(TEXT_PX, "-Bold"))
    paints = {thing.agent: thing.colour for thing in picture.things if thing.kind == "agent"}
    for agent, line in enumerate(frame.lines):
        y = top + picture.rows * cell_px + MARGIN_PX * 2 // 3 + agent * LINE_PX
        pen.text((MARGIN_PX, y), line[:100], paints.get(agent, INK), font(TEXT_PX))
    return image


@cache
def _tile(things: tuple[Thing, ...], cell_px: int) -> Image.Image:
    side = FINE * cell_px
    image = Image.new("RGB", (side, side), BACKGROUND)
    pen = ImageDraw.Draw(image)

    def box(inset: float) -> tuple[float, float, float, float]:
        return inset * side, inset * side, (1 - inset) * side - 1, (1 - inset) * side - 1

    pen.rounded_rectangle(box(0.03), side // 12, FLOOR)
    for thing in things:
        ink = thing.colour
        if thing.kind == "wall":
            pen.rectangle(box(0), WALL)
            continue
        if thing.kind == "agent":
            pen.rounded_rectangle(box(0.09), side // 4, thing.colour, INK, side // 22)
            ink = BACKGROUND
        elif thing.kind == "item":
            pen.ellipse(box(0.26), thing.colour)
            ink = BACKGROUND if thing.glyph.isalnum() else thing.colour
        else:
            radius = side // 2 if thing.kind == "goal" else side // 12
            pen.rounded_rectangle(box(0.08), radius, None, thing.colour, side // 20)
        small = thing.kind == "item" or len(thing.glyph) > 1
        face = font(round(side * (0.33 if small else 0.43)), "-Bold")
        pen.text((side / 2, side / 2), thing.glyph, ink, face, "mm")
    return image.reduce(FINE)
