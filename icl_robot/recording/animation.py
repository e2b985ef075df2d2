"""What the GIFs of games and of fleets share: colours, a font and the encoding."""

from collections.abc import Callable, Sequence
from functools import cache
from io import BytesIO
from pathlib import Path

import matplotlib
from PIL import Image, ImageFont

FINE = 3
"""Shapes are drawn this many times too large and shrunk, which smooths their edges."""
BACKGROUND, FLOOR, WALL, INK = "#161b22", "#232a34", "#59636e", "#e6edf3"


def encode_gif(draw: Callable[[int], Image.Image], seconds: Sequence[float]) -> bytes:
    """`draw` gives the frame with an index, and `seconds` how long each is shown."""
    # With one palette for all the frames, each stores only the pixels that have changed.
    samples = [draw(at) for at in range(0, len(seconds), len(seconds) // 12 + 1)]
    width, height = samples[0].size
    sheet = Image.new("RGB", (width, height * len(samples)))
    for index, sample in enumerate(samples):
        sheet.paste(sample, (0, index * height))
    palette = sheet.quantize(96, Image.Quantize.MAXCOVERAGE)
    first, *rest = (
        draw(at).quantize(palette=palette, dither=Image.Dither.NONE) for at in range(len(seconds))
    )
    content, milliseconds = BytesIO(), [round(1000 * each) for each in seconds]
    first.save(content, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0)
    return content.getvalue()


@cache
def font(size_px: int, weight: str = "") -> ImageFont.FreeTypeFont:
    """Pillow's own font has no arrows or squares."""
    folder = Path(matplotlib.get_data_path()) / "fonts/ttf"
    return ImageFont.truetype(folder / f"DejaVuSans{weight}.ttf", size_px)
