"""The roles that an environment's Gymnasium spaces stand for."""

import math
import re
from typing import Any

from gymnasium import spaces
from pettingzoo import ParallelEnv

from icl_robot.errors import UserError
from icl_robot.games.role import MAX_OBSERVATION_SIZE, ObservationField, Role

MAX_ACTIONS = 10_000
OUTCOME = "outcome"
"""The field that we add to each observation, for the estimator's key."""


def roles_of(environment: ParallelEnv, idle_action: int) -> tuple[Role, ...]:
    """One for each possible agent."""
    if not getattr(environment, "possible_agents", None):
        raise UserError(
            "The environment lists no possible_agents, but each robot needs a seat before play "
            "begins. List every agent that can take part."
        )
    roles = [
        _role(
            str(name),
            environment.observation_space(name),
            environment.action_space(name),
            idle_action,
        )
        for name in environment.possible_agents
    ]
    alike: dict[str, list[Role]] = {}
    for role in roles:
        alike.setdefault(role.layout, []).append(role)
    widest = {layout: _widest(group) for layout, group in alike.items()}
    return tuple(widest[role.layout] for role in roles)


def _role(name: str, observed: spaces.Space[Any], acted: spaces.Space[Any], idle: int) -> Role:
    if not isinstance(acted, spaces.Discrete):
        raise UserError(
            f"{name} acts in {acted}, but a policy here chooses one of a list of actions. Make the "
            "environment's actions Discrete (many take continuous_actions: false in args)."
        )
    if acted.n > MAX_ACTIONS:
        raise UserError(f"{name} has {acted.n:,} actions. The limit is {MAX_ACTIONS:,}.")
    if idle >= acted.n:
        raise UserError(
            f"idle_action is {idle}, but {name} has {acted.n} actions. Count them from 0."
        )
    if not observed.is_np_flattenable or not 0 < spaces.flatdim(observed) < MAX_OBSERVATION_SIZE:
        raise UserError(
            f"{name} observes {observed}, but an observation must be a fixed list of under "
            f"{MAX_OBSERVATION_SIZE:,} numbers. Pad or shrink it."
        )
    parts = observed.items() if isinstance(observed, spaces.Dict) else [("", observed)]
    fields = [_field(key, part) for key, part in parts if spaces.flatdim(part)]
    return Role(
        name=re.sub(r"_?\d+$", "", name) or "agent",
        fields=(*fields, ObservationField(name=OUTCOME)),
        actions=tuple(map(str, range(acted.start, acted.start + acted.n))),
        idle_action=idle,
    )


def _field(key: str, space: spaces.Space[Any]) -> ObservationField:
    flat = spaces.flatten_space(space)
    assert isinstance(flat, spaces.Box)
    low, high = (float(x) if math.isfinite(x) else None for x in (flat.low.min(), flat.high.max()))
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
