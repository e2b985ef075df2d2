"""Maps that users write as text: one line a row, one symbol a cell."""

from collections.abc import Iterator
from typing import Any

Place = tuple[int, int]


def checked_rows(text: Any, symbols: str, max_side: int) -> list[str]:
    """The rows of a rectangle of `symbols`. Faults are ValueErrors, for a settings validator."""
    if not isinstance(text, str) or not text.strip():
        raise ValueError("there are no rows. Write `map: |` and the rows under it, indented.")
    rows = [line.strip() for line in text.split("\n") if line.strip()]
    for row, line in enumerate(rows):
        for column, symbol in enumerate(line):
            if symbol == " ":
                problem = (
                    "a space is not a cell. A free cell is '.', and the rows go under `map: |`."
                )
                raise fault((row, column), problem)
            if symbol not in symbols:
                raise fault((row, column), f"{symbol!r} is not a cell. Use one of {symbols}")
            if max(row, column) >= max_side:
                problem = f"a map has at most {max_side} rows and columns. Shrink it."
                raise fault((row, column), problem)
    widths = [len(line) for line in rows]
    usual = max(widths, key=widths.count)
    for row, width in enumerate(widths):
        if width != usual:
            problem = f"this row has {width} cells and others have {usual}. Make them equal."
            raise fault((row, min(width, usual)), problem)
    return rows


def places(rows: list[str], symbols: str) -> Iterator[Place]:
    """Where any of the symbols stands, in reading order."""
    for row, line in enumerate(rows):
        yield from ((row, column) for column, symbol in enumerate(line) if symbol in symbols)


def fault(place: Place, problem: str) -> ValueError:
    return ValueError(f"row {place[0]}, column {place[1]} (counted from 0): {problem}")
