"""What the human and the robot of Juiced each observe."""

from icl_robot.games.juiced.entities import ACTIONS, ENTITIES, LOADS, ORDERS
from icl_robot.games.juiced.level import Level
from icl_robot.games.role import ObservationField, Role


def roles(level: Level) -> tuple[Role, Role]:
    def field(name: str, high: int, *shape: int, low: int = 0) -> ObservationField:
        return ObservationField(name=name, shape=shape, low=low, high=high)

    public = (
        field("grid", ENTITIES - 1, len(level.rows), len(level.rows[0])),
        field("moves_left", level.moves),
        field("partner_moves_left", level.moves),
    )
    private = field("order", len(ORDERS) - 1), field("served", level.moves, 2)
    watched = (
        field("partner_moves", len(ACTIONS) - 1, level.moves, low=-1),
        field("partner_loads", len(LOADS) - 1, level.moves, low=-1),
    )
    return (
        Role(name="human", fields=(*public, *private), actions=ACTIONS, idle_action=0),
        Role(name="robot", fields=(*public, *watched), actions=ACTIONS, idle_action=0),
    )
