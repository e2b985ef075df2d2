"""How each entity of Juiced is drawn."""

from typing import Any

from icl_robot.games.juiced import entities as the

_GREY, _WHITE, _RED, _ORANGE = "#9e9e9e", "#eceff1", "#ef5350", "#ffa726"
_LOAD_COLOURS = (_GREY, _RED, _ORANGE, _WHITE, _ORANGE, _RED)
_LOAD_GLYPHS = ("", "a", "o", "u", "w", "v")
"""Letters as well as colours, which not every terminal or eye tells apart."""
_FIXTURES = {
    "J": ("J", _GREY, "juicer, empty"),
    "K": ("Ja", _RED, "juicer with apple juice"),
    "L": ("Jo", _ORANGE, "juicer with orange juice"),
    "A": ("A■", _RED, "apple cabinet, shut"),
    "E": ("A□", _RED, "apple cabinet, open"),
    "O": ("O■", _ORANGE, "orange cabinet, shut"),
    "F": ("O□", _ORANGE, "orange cabinet, open"),
    "1": ("1", _RED, "apple cabinet's button"),
    "2": ("2", _ORANGE, "orange cabinet's button"),
}


def looks(entity: int) -> dict[str, Any]:
    """The fields of a picture's Thing, but for its place."""
    if entity >= the.FIRST_POSE[the.HUMAN]:
        agent, pose = divmod(entity - the.FIRST_POSE[the.HUMAN], the.POSES)
        load, facing = divmod(pose, len(the.FACINGS))
        colour = _LOAD_COLOURS[load] if load else ("#66bb6a", "#42a5f5")[agent]
        glyph = "HR"[agent] + "↑↓←→"[facing]
        label = f"{('human', 'robot')[agent]}, facing {the.FACINGS[facing]}"
        return {"kind": "agent", "glyph": glyph, "colour": colour, "agent": agent, "label": label}
    if entity == the.WALL:
        return {"kind": "wall", "glyph": "██"}
    if entity == the.CUSTOMER:
        return {"kind": "goal", "glyph": "C", "colour": "#ba68c8", "label": "customer"}
    for surface, kind, mark in ((the.ON_FLOOR, "item", ""), (the.ON_TABLE, "fixture", "T")):
        if entity in surface:
            load = surface.index(entity)
            label = f"table with {the.LOADS[load]}" if mark else the.LOADS[load]
            glyph, colour = mark + _LOAD_GLYPHS[load], _LOAD_COLOURS[load]
            return {"kind": kind, "glyph": glyph, "colour": colour, "label": label}
    glyph, colour, label = _FIXTURES[the.SYMBOLS[entity]]
    return {"kind": "fixture", "glyph": glyph, "colour": colour, "label": label}
