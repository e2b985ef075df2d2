"""How each entity of Juiced is drawn."""

from typing import Any

from icl_robot.games.juiced import entities as the

_GREY, _WHITE, _RED, _ORANGE = "#9e9e9e", "#eceff1", "#ef5350", "#ffa726"
_LOAD_COLOURS = (_GREY, _RED, _ORANGE, _WHITE, _ORANGE, _RED)
_LOAD_GLYPHS = ("", "a", "o", "u", "w", "v")
"""Letters as well as colours, which not every terminal or eye tells apart."""
_FIXTURES = {
    "J": ("J", _GREY), "K": ("Ja", _RED), "L": ("Jo", _ORANGE),
    "A": ("A■", _RED), "E": ("A□", _RED), "O": ("O■", _ORANGE), "F": ("O□", _ORANGE),
    "1": ("1", _RED), "2": ("2", _ORANGE),
}  # fmt: skip


def looks(entity: int) -> dict[str, Any]:
    """The fields of a picture's Thing, but for its place."""
    if entity >= the.FIRST_POSE[the.HUMAN]:
        agent, pose = divmod(entity - the.FIRST_POSE[the.HUMAN], the.POSES)
        load, facing = divmod(pose, len(the.FACINGS))
        colour = _LOAD_COLOURS[load] if load else ("#66bb6a", "#42a5f5")[agent]
        glyph = "HR"[agent] + "↑↓←→"[facing]
        return {"kind": "agent", "glyph": glyph, "colour": colour, "agent": agent}
    if entity == the.WALL:
        return {"kind": "wall", "glyph": "██"}
    if entity == the.CUSTOMER:
        return {"kind": "goal", "glyph": "C", "colour": "#ba68c8"}
    for surface, kind, mark in ((the.ON_FLOOR, "item", ""), (the.ON_TABLE, "fixture", "T")):
        if entity in surface:
            load = surface.index(entity)
            return {"kind": kind, "glyph": mark + _LOAD_GLYPHS[load], "colour": _LOAD_COLOURS[load]}
    glyph, colour = _FIXTURES[the.SYMBOLS[entity]]
    return {"kind": "fixture", "glyph": glyph, "colour": colour}
