"""Any PettingZoo parallel environment with discrete actions, as one of our games."""

import math
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import AECEnv, ParallelEnv
from pydantic import Field

from icl_robot.errors import RunError, UserError
from icl_robot.games.base import Bools, Game, Ints
from icl_robot.games.zoo.roles import OUTCOME, roles_of
from icl_robot.settings.base import Settings

MAX_STEPS = 100_000
TRIAL_EPISODES = 20
MAX_KEY = 2**24
"""Observations are float32, which holds whole numbers up to here."""

ByAgent = Mapping[Any, Any]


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
    outcome_field = OUTCOME
    options: ZooOptions

    def __init__(
        self,
        options: ZooOptions,
        boards: int,
        make: Callable[..., Any],
        outcome: Callable[[Any, Any, float], int] | None = None,
    ):
        super().__init__(options, boards)
        self._make, self._outcome = make, outcome or last_reward_class
        first = self._environment()
        self.roles = roles_of(first, options.idle_action)
        self._names = list(first.possible_agents)
        self._observed = [first.observation_space(name) for name in self._names]
        self._first_actions = [int(first.action_space(name).start) for name in self._names]
        self._environments = [first, *(self._environment() for _ in range(boards - 1))]
        self._views = [np.zeros((boards, role.size), np.float32) for role in self.roles]
        self._bounds = [role.bounds.astype(np.float32) for role in self.roles]
        self._masks: list[list[Any]] = [[None] * self.agents for _ in range(boards)]
        self._alive = np.zeros((boards, self.agents), bool)
        self._earned = np.zeros((boards, self.agents))

    @cached_property
    def reward_baseline(self) -> float:  # type: ignore[override]
        self.calibrate()
        return self.options.reward_baseline or 0.0

    @cached_property
    def reward_scale(self) -> float:  # type: ignore[override]
        self.calibrate()
        return self.options.reward_scale or 1.0

    def calibrate(self) -> None:
        """Fill in the options that come from random play, so that every process agrees on them.

        That takes a minute in a slow environment, and so waits until they are needed.
        """
        options = self.options
        if options.reward_baseline is None or options.reward_scale is None:
            with closing(ZooGame(options, 1, self._make, self._outcome)) as trial:
                earned = _random_play(trial)
            mean, deviation = float(earned.mean()), float(earned.std())
            measured = {
                "reward_baseline": round(mean - 2 * deviation, 6),
                "reward_scale": round(deviation / 2, 6) or 1.0,
            }
            self.options = ZooOptions(**measured | options.model_dump(exclude_none=True))

    def reset(self, rng: np.random.Generator) -> None:
        self._steps, self._earned[:] = 0, 0
        for view in self._views:
            view[:] = 0
        for board, seed in enumerate(rng.integers(2**31, size=self.boards).tolist()):
            observations, infos = self._environments[board].reset(seed=seed)
            self._take_in(board, observations, {}, {}, {}, infos)

    def observe(self, agent: int) -> NDArray[Any]:
        if np.isnan(self._views[agent]).any():
            raise UserError(f"The environment showed {self._names[agent]} a NaN. Mend it there.")
        # Environments often step a little outside the bounds that they declare.
        view: NDArray[Any] = self._views[agent].clip(*self._bounds[agent])
        return view

    def can_act(self) -> Bools:
        return self._alive.copy()

    def step(self, actions: Ints) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise RunError(
                f"An episode has passed {MAX_STEPS:,} steps. Give the environment a limit."
            )
        for board in np.flatnonzero(((actions >= 0) & self._alive).any(axis=1)).tolist():
            chosen, masks = actions[board].tolist(), self._masks[board]
            joint = {
                name: self._first_actions[agent] + self._allowed(chosen[agent], masks[agent])
                for agent, name in enumerate(self._names)
                if self._alive[board, agent]
            }
            self._take_in(board, *self._environments[board].step(joint))

    def rewards(self) -> NDArray[np.float64]:
        return self._earned.copy()

    def close(self) -> None:
        for environment in self._environments:
            environment.close()

    def _environment(self) -> ParallelEnv:
        args = self.options.args
        try:
            made = self._make(**args)
        except (TypeError, ValueError, AssertionError) as error:
            raise UserError(f"The environment refuses the args {args}: {error}") from None
        except ImportError as error:  # also how PettingZoo refuses a version that it has retired
            raise UserError(f"Cannot import the environment: {error}.") from None
        if isinstance(made, AECEnv):
            raise UserError(
                "The game gives an AEC environment, whose agents take turns, but here all act at "
                "once. Name its parallel_env."
            )
        if not isinstance(made, ParallelEnv):
            raise UserError(
                f"The game gives a {type(made).__name__}, which is neither a PettingZoo "
                "ParallelEnv nor an icl_robot Game. Name its parallel_env."
            )
        return made

    def _allowed(self, action: int, mask: Any) -> int:
        """The action, or else the idle one, or else the first that the mask allows."""
        idle = self.options.idle_action
        action = idle if action < 0 else action
        if mask is None or mask[action]:
            return action
        return idle if mask[idle] or not np.any(mask) else int(np.argmax(mask))

    def _take_in(
        self,
        board: int,
        observations: ByAgent,
        rewards: ByAgent,
        terminations: ByAgent,
        truncations: ByAgent,
        infos: ByAgent,
    ) -> None:
        alive = self._environments[board].agents
        # Many environments signal the end and leave their list of agents as it was.
        over = all(terminations.get(name) or truncations.get(name) for name in alive)
        self._alive[board] = [not over and name in alive for name in self._names]
        for agent, name in enumerate(self._names):
            if not math.isfinite(reward := float(rewards.get(name, 0))):
                raise UserError(f"The environment paid {name} {reward}. Pay a finite reward.")
            self._earned[board, agent] += reward
            if name in observations:
                seen, view = observations[name], self._views[agent][board]
                view[:-1] = spaces.flatten(self._observed[agent], seen)
                view[-1] = self._key(name, seen, reward)
                self._masks[board][agent] = _action_mask(seen, infos.get(name))

    def _key(self, name: Any, seen: Any, reward: float) -> int:
        key = self._outcome(name, seen, reward)
        if not (isinstance(key, int | np.integer | np.bool_) and abs(int(key)) < MAX_KEY):
            raise UserError(f"The outcome function gave {key!r}. Return an int below 2**24.")
        return int(key)


def _action_mask(observation: Any, info: Any) -> Any:
    """PettingZoo allows it in either place."""
    for place in (observation, info):
        if isinstance(place, dict) and "action_mask" in place:
            return place["action_mask"]
    return None


def _random_play(game: Game) -> NDArray[np.float64]:
    """(TRIAL_EPISODES, agents) rewards, on a game of one board."""
    rng, earned = np.random.default_rng(0), []
    counts = [len(role.actions) for role in game.roles]
    for _ in range(TRIAL_EPISODES):
        game.reset(rng)
        while game.can_act().any():
            game.step(rng.integers(counts)[None])
        earned.append(game.rewards()[0])
    return np.array(earned)
