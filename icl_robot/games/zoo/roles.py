"""The roles that an environment's Gymnasium spaces stand for."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from icl_robot.errors import UserError
from icl_robot.games.actions import ActionValue
from icl_robot.games.role import MAX_OBSERVATION_SIZE, ObservationField, Role
from icl_robot.settings.base import parse

MAX_ACTIONS = 10_000
OUTCOME = "outcome"
"""The field that we add to each observation, for the estimator's key."""
MASK = "action_mask"
"""PettingZoo's key for one, in an observation or an info. Also our field for the info's."""


def roles_of(
    environment: ParallelEnv, idle_action: ActionValue | None, mask_in_info: bool
) -> tuple[Role, ...]:
    """One for each possible agent."""
    if not getattr(environment, "possible_agents", None):
        raise UserError(
            "The environment lists no possible_agents, but each robot needs its agent before "
            "play begins. List every agent that can take part."
        )
    roles = [
        _role(
            str(name),
            environment.observation_space(name),
            environment.action_space(name),
            idle_action,
            mask_in_info,
        )
        for name in environment.possible_agents
    ]
    alike: dict[str, list[Role]] = {}
    for role in roles:
        alike.setdefault(role.layout, []).append(role)
    widest = {layout: _widest(group) for layout, group in alike.items()}
    return tuple(widest[role.layout] for role in roles)


def _role(
    name: str,
    observed: spaces.Space[Any],
    acted: spaces.Space[Any],
    idle: ActionValue | None,
    mask_in_info: bool,
) -> Role:
    actions, options = _actions(name, acted)
    if not observed.is_np_flattenable or not 0 < spaces.flatdim(observed) < MAX_OBSERVATION_SIZE:
        raise UserError(
            f"{name} observes {observed}, but an observation must be a fixed list of under "
            f"{MAX_OBSERVATION_SIZE:,} numbers. Pad or shrink it."
        )
    parts = observed.items() if isinstance(observed, spaces.Dict) else [("", observed)]
    fields = [_field(key, part) for key, part in parts if spaces.flatdim(part)]
    sizes = {field.name: field.size for field in fields}
    mask_field = None
    if options and sizes.get(f"observation_{MASK}") == options:
        mask_field = f"observation_{MASK}"
    elif options and mask_in_info:
        fields.append(ObservationField(name=(mask_field := MASK), shape=(options,), low=0, high=1))
    role = {
        "name": re.sub(r"_?\d+$", "", name) or "agent",
        "fields": (*fields, ObservationField(name=OUTCOME)),
        "idle_action": idle,
        "mask_field": mask_field,
    }
    return parse(Role, role | actions, name)


def _actions(name: str, acted: spaces.Space[Any]) -> tuple[dict[str, Any], int]:
    """The keys of a role that stand for an action space, and how many flags its mask would have."""
    if isinstance(acted, spaces.Discrete):
        options = _limited(name, int(acted.n))
        return {"actions": tuple(map(str, range(acted.start, acted.start + options)))}, options
    if not isinstance(acted, spaces.Box | spaces.MultiDiscrete | spaces.MultiBinary):
        raise UserError(
            f"{name} acts in {acted}, but a policy here acts in a Discrete, a MultiDiscrete, a "
            "MultiBinary or a Box. Wrap the environment so that it takes one of those."
        )
    names = tuple(map(str, range(_limited(name, math.prod(acted.shape)))))
    if isinstance(acted, spaces.Box):
        bounds = [
            tuple(map(_bound, each)) for each in zip(acted.low.flat, acted.high.flat, strict=True)
        ]
        return {"actions": names, "action_bounds": bounds}, 0
    sizes = np.broadcast_to(getattr(acted, "nvec", 2), acted.shape).ravel().tolist()
    return {"actions": names, "action_sizes": sizes}, _limited(name, sum(sizes))


def _limited(name: str, count: int) -> int:
    if count > MAX_ACTIONS:
        raise UserError(f"{name} has {count:,} actions. The limit is {MAX_ACTIONS:,}.")
    return count


def _bound(value: Any) -> float | None:
    return float(value) if math.isfinite(value) else None


def native_actions(acted: Any) -> Callable[[Any], Any]:
    """Turns one of our actions, perhaps padded, into the form that the environment's space has."""
    if isinstance(acted, spaces.Discrete):
        start = int(acted.start)
        return lambda action: start + int(action[0] if isinstance(action, list) else action)
    size, whole = math.prod(acted.shape), not np.issubdtype(acted.dtype, np.floating)

    def native(action: Any) -> Any:
        values = np.reshape(action[:size], acted.shape) + getattr(acted, "start", 0)
        return (values.round() if whole else values).astype(acted.dtype)

    return native


def _field(key: str, space: spaces.Space[Any]) -> ObservationField:
    flat = spaces.flatten_space(space)
    assert isinstance(flat, spaces.Box)
    low, high = _bound(flat.low.min()), _bound(flat.high.max())
    name = f"observation_{key}".rstrip("_")
    return ObservationField(name=name, shape=flat.shape, low=low, high=high)


def _widest(roles: list[Role]) -> Role:
    """Roles of one layout share a policy file, which refuses what lies outside its bounds."""
    fields = []
    for same in zip(*(role.fields for role in roles), strict=True):
        lows: list[Any] = [field.low for field in same]
        highs: list[Any] = [field.high for field in same]
        low, high = None if None in lows else min(lows), None if None in highs else max(highs)
        fields.append(same[0].model_copy(update={"low": low, "high": high}))
    return roles[0].model_copy(update={"fields": tuple(fields)})
