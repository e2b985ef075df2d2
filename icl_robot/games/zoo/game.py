"""Any PettingZoo parallel environment with discrete actions, as one of our games."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import ParallelEnv
from pydantic import Field

from icl_robot.errors import RunError, UserError
from icl_robot.games.base import Bools, Game, Ints
from icl_robot.games.role import MAX_OBSERVATION_SIZE, ObservationField, Role
from icl_robot.settings.base import Settings

MAX_ACTIONS, MAX_STEPS = 10_000, 100_000
TRIAL_EPISODES = 20
MAX_KEY = 2**24
"""Observations are float32, which holds whole numbers up to here."""


class ZooOptions(Settings):
    args: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for the environment."""
    idle_action: int = Field(0, ge=0)
    """The index of the action that an agent takes when it is late."""
    outcome: str | None = None
    """The import path of a function (agent, observation, reward) -> int, the estimator's key."""
    reward_baseline: float | None = None
    """By default two deviations below the mean of random play."""
    reward_scale: float | None = Field(None, gt=0)
    """By default half the deviation of random play."""


def last_reward_class(agent: object, observation: object, reward: float) -> int:
    """The default key: how well things stand, by the last reward, in classes about 19% wide."""
    return round(math.copysign(4 * math.log2(1 + 256 * abs(reward)), reward))


class ZooGame(Game):
    """One environment a board. An observation is the environment's, flattened, and the key."""

    joint = True
    outcome_field = "outcome"
    options: ZooOptions

    def __init__(
        self,
        options: ZooOptions,
        boards: int,
        make: Callable[..., Any],
        outcome: Callable[[Any, Any, float], int] | None = None,
    ):
        super().__init__(options, boards)
        try:
            first = make(**options.args)
        except (TypeError, AssertionError) as error:
            raise UserError(f"The environment refuses the args {options.args}: {error}") from None
        if not isinstance(first, ParallelEnv):
            raise UserError(
                f"The game gives a {type(first).__name__}, which is neither a PettingZoo "
                "ParallelEnv nor an icl_robot Game. Name its parallel_env."
            )
        self._names = list(first.possible_agents)
        self._spaces = [(first.observation_space(n), first.action_space(n)) for n in self._names]
        self.roles = tuple(
            _role(str(name), *pair, options.idle_action)
            for name, pair in zip(self._names, self._spaces, strict=True)
        )
        self._outcome = outcome or last_reward_class
        self._environments = [first, *(make(**options.args) for _ in range(boards - 1))]
        self._views = [np.zeros((boards, role.size), np.float32) for role in self.roles]
        self._bounds = [role.bounds.astype(np.float32) for role in self.roles]
        self._alive = np.zeros((boards, self.agents), bool)
        self._earned = np.zeros((boards, self.agents))
        self.reward_baseline, self.reward_scale = self._reward_range()

    def reset(self, rng: np.random.Generator) -> None:
        self._steps, self._earned[:] = 0, 0
        for view in self._views:
            view[:] = 0
        for board, seed in enumerate(rng.integers(2**31, size=self.boards).tolist()):
            self._take_in(board, self._environments[board].reset(seed=seed)[0], {})

    def observe(self, agent: int) -> NDArray[Any]:
        # Environments often step a little outside the bounds that they declare.
        view: NDArray[Any] = self._views[agent].clip(*self._bounds[agent])
        return view

    def can_act(self) -> Bools:
        return self._alive.copy()

    def step(self, actions: Ints) -> None:
        if (steps := self._steps + 1) > MAX_STEPS:
            raise RunError(
                f"An episode has passed {MAX_STEPS:,} steps. Give the environment a limit."
            )
        self._steps, firsts = steps, [int(space.start) for _, space in self._spaces]
        chosen = (np.where(actions < 0, self.options.idle_action, actions) + firsts).tolist()
        for board in np.flatnonzero((actions >= 0).any(axis=1)).tolist():
            every = zip(self._names, chosen[board], self._alive[board].tolist(), strict=True)
            joint = {name: action for name, action, alive in every if alive}
            self._take_in(board, *self._environments[board].step(joint)[:2])

    def rewards(self) -> NDArray[np.float64]:
        return self._earned.copy()

    def close(self) -> None:
        for environment in self._environments:
            environment.close()

    def _take_in(self, board: int, observations: dict[Any, Any], rewards: dict[Any, float]) -> None:
        alive = self._environments[board].agents
        self._alive[board] = [name in alive for name in self._names]
        for agent, name in enumerate(self._names):
            self._earned[board, agent] += (reward := float(rewards.get(name, 0)))
            if name in observations:
                seen, view = observations[name], self._views[agent][board]
                view[:-1] = spaces.flatten(self._spaces[agent][0], seen)
                key = self._outcome(name, seen, reward) if math.isfinite(reward) else 0
                if not (isinstance(key, int | np.integer) and abs(key) < MAX_KEY):
                    raise UserError(
                        f"The outcome function gave {key!r}. Return an int below 2**24."
                    )
                view[-1] = key

    def _reward_range(self) -> tuple[float, float]:
        """Measured once, and then part of the options, so that every process agrees."""
        baseline, scale = self.options.reward_baseline, self.options.reward_scale
        if baseline is None or scale is None:
            rng, earned = np.random.default_rng(0), []
            counts = [len(role.actions) for role in self.roles]
            first_board = np.arange(self.boards)[:, None] == 0
            for _ in range(TRIAL_EPISODES):
                self._steps, self._earned[:] = 0, 0
                self._take_in(0, self._environments[0].reset(seed=int(rng.integers(2**31)))[0], {})
                while self._alive[0].any():
                    self.step(np.where(first_board, rng.integers(counts), -1))
                earned.append(self._earned[0].copy())
            mean, deviation = float(np.mean(earned)), float(np.std(earned))
            baseline = round(mean - 2 * deviation, 6) if baseline is None else baseline
            scale = scale or round(deviation / 2, 6) or 1.0
            found = {"reward_baseline": baseline, "reward_scale": scale}
            self.options = self.options.model_copy(update=found)
        return baseline, scale


def _role(name: str, observed: spaces.Space[Any], acted: spaces.Space[Any], idle: int) -> Role:
    if not isinstance(acted, spaces.Discrete):
        raise UserError(
            f"{name} acts in {acted}, but a policy here chooses one of a list of actions. Make the "
            "environment's actions Discrete (many take continuous_actions: false in args)."
        )
    if not idle < acted.n <= MAX_ACTIONS:
        raise UserError(
            f"{name} has {acted.n} actions: idle_action is {idle}, the limit {MAX_ACTIONS}."
        )
    if not observed.is_np_flattenable or spaces.flatdim(observed) >= MAX_OBSERVATION_SIZE:
        raise UserError(
            f"{name} observes {observed}, but an observation must be a fixed list of under "
            f"{MAX_OBSERVATION_SIZE:,} numbers. Pad or shrink it."
        )
    fields = []
    for key, part in observed.items() if isinstance(observed, spaces.Dict) else [("", observed)]:
        flat = spaces.flatten_space(part)
        assert isinstance(flat, spaces.Box)
        low, high = (
            x if math.isfinite(x) else None for x in (float(flat.low.min()), float(flat.high.max()))
        )
        label = f"observation_{key}".rstrip("_")
        fields.append(ObservationField(name=label, shape=flat.shape, low=low, high=high))
    return Role(
        name=re.sub(r"_?\d+$", "", name) or "agent",
        fields=(*fields, ObservationField(name="outcome")),
        actions=tuple(map(str, range(acted.start, acted.start + acted.n))),
        idle_action=idle,
    )
