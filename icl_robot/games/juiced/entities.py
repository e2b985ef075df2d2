"""The 71 things that a cell of Juiced can hold, and what interacting with each one does."""

import numpy as np

ORDERS = ("apple", "orange")
ACTIONS = ("stay", "up", "down", "left", "right", "interact")
STAY, UP, DOWN, LEFT, RIGHT, INTERACT = range(6)
FACINGS = ACTIONS[UP:INTERACT]
LOADS = ("nothing", "apple", "orange", "empty cup", "orange juice", "apple juice")
NOTHING, APPLE, ORANGE, CUP, ORANGE_JUICE, APPLE_JUICE = range(6)
FRUITS, JUICES = (APPLE, ORANGE), (APPLE_JUICE, ORANGE_JUICE)
"""Like every pair here, indexed by the order."""
HUMAN, ROBOT = range(2)

SYMBOLS = ".#aouvwTbpUVWJKLAEOF12C"
"""A level's symbol for each entity but the agents, who are H and R whatever their pose."""
POSES = len(LOADS) * len(FACINGS)
ENTITIES = len(SYMBOLS) + 2 * POSES


def entities(symbols: str) -> tuple[int, ...]:
    return tuple(map(SYMBOLS.index, symbols))


FLOOR, WALL, EMPTY_JUICER, CUSTOMER = entities(".#JC")
FULL_JUICERS, BUTTONS, SHUT_CABINETS, OPEN_CABINETS = map(entities, ("KL", "12", "AO", "EF"))
ON_FLOOR, ON_TABLE = entities(".aouwv"), entities("TbpUWV")
"""Indexed by the load that lies there."""

FIRST_POSE = (len(SYMBOLS), len(SYMBOLS) + POSES)
"""An agent is the entity FIRST_POSE[agent] + 4 * load + facing."""


def _interactions() -> dict[tuple[int, int], tuple[int, int]]:
    rules = {}
    for surface in (ON_FLOOR, ON_TABLE):
        for item in range(APPLE, len(LOADS)):
            rules[surface[NOTHING], item] = surface[item], NOTHING
            rules[surface[item], NOTHING] = surface[NOTHING], item
    for fruit, juice, juicer, cabinet in zip(
        FRUITS, JUICES, FULL_JUICERS, OPEN_CABINETS, strict=True
    ):
        rules[cabinet, NOTHING] = cabinet, fruit
        rules[EMPTY_JUICER, fruit] = juicer, NOTHING
        rules[EMPTY_JUICER, juice] = juicer, CUP
        rules[juicer, CUP] = EMPTY_JUICER, juice
        rules[CUSTOMER, fruit] = CUSTOMER, NOTHING
        rules[CUSTOMER, juice] = CUSTOMER, CUP
    return rules


_RULES = _interactions()
AFTER_INTERACTING = np.array(
    [
        [_RULES.get((faced, load), (faced, load)) for load in range(len(LOADS))]
        for faced in range(ENTITIES)
    ]
)
"""[the entity faced, the load] -> (the entity, the load) afterwards."""

AFTER_PRESSING = np.arange(ENTITIES)
"""What an entity becomes when its button is pressed."""
AFTER_PRESSING[[*SHUT_CABINETS, *OPEN_CABINETS]] = *OPEN_CABINETS, *SHUT_CABINETS
