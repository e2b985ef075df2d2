"""Any PettingZoo parallel environment as one of our games."""

import math
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import cached_property
from operator import and_
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import wrappers
from pettingzoo.utils.conversions import aec_to_parallel_wrapper
from pydantic import Field

from icl_robot.errors import RunError, UserError
from icl_robot.estimator import reward_class
from icl_robot.games.actions import ActionValue, acting
from icl_robot.games.base import Bools, Game, Ints
from icl_robot.games.zoo.roles import MASK, OUTCOME, native_actions, roles_of
from icl_robot.settings.base import Settings

MAX_STEPS = 100_000
TRIAL_EPISODES = 20
MAX_KEY = 2**24
"""Observations are float32, which holds whole numbers up to here."""

_CHECKS = (
    wrappers.OrderEnforcingWrapper,
    wrappers.AssertOutOfBoundsWrapper,
    wrappers.ClipOutOfBoundsWrapper,
)

ByAgent = Mapping[Any, Any]


class ZooOptions(Settings):
    args: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for the environment."""
    idle_action: ActionValue | None = None
    """The action that an agent takes when it is late. Without one, the floor waits for it."""
    observe_mask: bool = True
    """Add an action mask that comes in the info to the observation, so that policies obey it."""
    outcome: str | None = None
    """The import path of a function (agent, observation, reward) -> int, the estimator's key.
    By default the key is the class of what the agent has earned in the episode."""
    reward_baseline: float | None = None
    """By default two deviations below the mean of random play."""
    reward_scale: float | None = Field(None, gt=0)
    """By default half the deviation of random play."""


class ZooGame(Game):
    """One environment a board. An observation is the environment's, flattened, and the key."""

    joint = True
    batched = False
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
        self._make, self._outcome = make, outcome
        first = self._environment()
        self.outcome_is_return = outcome is None
        self.roles = roles_of(first, options.idle_action, options.observe_mask and _masks(first))
        self._names = list(first.possible_agents)
        self._observed = [first.observation_space(name) for name in self._names]
        self._native = [native_actions(first.action_space(name)) for name in self._names]
        self._spans = [slice(spaces.flatdim(space)) for space in self._observed]
        self._environments = [first, *(self._environment() for _ in range(boards - 1))]
        self._views = [np.zeros((boards, role.size), np.float32) for role in self.roles]
        self._bounds = [role.bounds.astype(np.float32) for role in self.roles]
        self._masks: list[list[Any]] = [[None] * self.agents for _ in range(boards)]
        self._alive = np.zeros((boards, self.agents), bool)
        self._truncated = np.zeros((boards, self.agents), bool)
        self._earned = np.zeros((boards, self.agents))
        self._steps = [0] * boards
        self._shows_mask = [role.mask_field == MASK for role in self.roles]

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
        self.restart(np.arange(self.boards), rng)

    def restart(self, boards: Ints, rng: np.random.Generator) -> None:
        self._earned[boards], self._truncated[boards] = 0, False
        for view in self._views:
            view[boards] = 0
        seeds = rng.integers(2**31, size=len(boards)).tolist()
        for board, seed in zip(boards.tolist(), seeds, strict=True):
            self._steps[board] = 0
            observations, infos = self._environments[board].reset(seed=seed)
            self._store(board, observations, {}, {}, {}, infos)

    def observe(self, agent: int) -> NDArray[Any]:
        if np.isnan(self._views[agent]).any():
            raise UserError(f"The environment showed {self._names[agent]} a NaN. Fix it there.")
        # Environments often step a little outside the bounds that they declare.
        view: NDArray[Any] = self._views[agent].clip(*self._bounds[agent])
        return view

    def can_act(self) -> Bools:
        return self._alive.copy()

    def truncated(self) -> Bools:
        return self._truncated.copy()

    def step(self, actions: NDArray[Any]) -> None:
        acts = acting(actions)
        rows = zip(actions.tolist(), acts.tolist(), self._alive.tolist(), strict=True)
        for board, (chosen, has_chosen, alive) in enumerate(rows):
            if not any(map(and_, has_chosen, alive)):
                continue
            self._steps[board] += 1
            if self._steps[board] > MAX_STEPS:
                raise RunError(
                    f"An episode has passed {MAX_STEPS:,} steps. Give the environment a limit."
                )
            joint = {}
            for agent, name in enumerate(self._names):
                if alive[agent]:
                    action = chosen[agent] if has_chosen[agent] else self._idle(agent)
                    if (mask := self._masks[board][agent]) is not None:
                        action = self._allowed(agent, action, mask)
                    joint[name] = self._native[agent](action)
            self._store(board, *self._environments[board].step(joint))

    def rewards(self) -> NDArray[np.float64]:
        return self._earned.copy()

    def close(self) -> None:
        for environment in self._environments:
            environment.close()

    def _environment(self) -> ParallelEnv:
        args = self.options.args
        try:
            made = self._make(**args)
        except ImportError as error:  # also how PettingZoo refuses a version that it has retired
            raise UserError(f"Cannot import the environment: {error}.") from None
        except Exception as error:  # registries each have errors of their own for a wrong id
            raise UserError(f"The environment refuses the args {args}: {error}") from None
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
        # PettingZoo's checks of the order of calls and of actions' bounds take over a third of a
        # step in mpe2. We keep to both.
        while type(made) is aec_to_parallel_wrapper and type(made.aec_env) in _CHECKS:
            made.aec_env = made.aec_env.env
        return made

    def _idle(self, agent: int) -> Any:
        action = self.idle_action(agent)
        return list(action) if isinstance(action, tuple) else action

    def _allowed(self, agent: int, action: Any, mask: NDArray[Any]) -> Any:
        """For a player that ignores the mask: the idle action, or else the first one allowed."""
        role = self.roles[agent]
        if role.action_sizes:
            masks = np.split(mask, np.cumsum(role.action_sizes)[:-1])
            return [x if m[int(x)] else m.argmax() for x, m in zip(action, masks, strict=False)]
        for index in (action[0] if isinstance(action, list) else action, role.idle_action):
            if isinstance(index, int | float) and (mask[int(index)] or not mask.any()):
                return index
        return mask.argmax()

    def _store(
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
            if reward:
                earned = self._earned[board, agent] = self._earned.item(board, agent) + reward
                if not self._outcome:
                    self._views[agent][board, -1] = reward_class(earned)
            if truncations.get(name) and not terminations.get(name):
                self._truncated[board, agent] = True
            if name in observations:
                seen, view = observations[name], self._views[agent][board]
                self._fill(agent, view, seen)
                if self._outcome:
                    view[-1] = self._key(name, seen, reward)
                mask = self._masks[board][agent] = self._mask(agent, seen, infos.get(name))
                if self._shows_mask[agent]:
                    view[self._spans[agent].stop : -1] = 1 if mask is None else mask

    def _fill(self, agent: int, view: NDArray[np.float32], seen: Any) -> None:
        space, span = self._observed[agent], self._spans[agent]
        try:
            if isinstance(seen, np.ndarray) and seen.shape == (span.stop,) == space.shape:
                view[span] = seen  # flat already, as most are
            else:
                view[span] = np.asarray(spaces.flatten(space, seen))
        except (ValueError, IndexError, KeyError, TypeError) as error:
            raise UserError(
                f"The environment showed {self._names[agent]} something that is not in its "
                f"observation space {space} ({error}). Fix it there."
            ) from None

    def _mask(self, agent: int, observation: Any, info: Any) -> NDArray[np.bool_] | None:
        """PettingZoo allows it in either place. For several choices it is a mask for each."""
        given = observation.get(MASK) if isinstance(observation, dict) else None
        if given is None and isinstance(info, dict):
            given = info.get(MASK)
        if given is None or not (size := self.roles[agent].action_space.mask_size):
            return None
        mask = (np.hstack(given) if isinstance(given, tuple | list) else np.ravel(given)) != 0
        if len(mask) != size:
            raise UserError(
                f"The action mask of {self._names[agent]} has {len(mask)} flags for {size} "
                "actions. Fix it in the environment."
            )
        flags: NDArray[np.bool_] = mask
        return flags

    def _key(self, name: Any, seen: Any, reward: float) -> int:
        assert self._outcome
        key = self._outcome(name, seen, reward)
        if not (isinstance(key, int | np.integer | np.bool_) and abs(int(key)) < MAX_KEY):
            raise UserError(f"The outcome function gave {key!r}. Return an int below 2**24.")
        return int(key)


def _masks(environment: ParallelEnv) -> bool:
    """Whether the infos hold action masks, which no space declares."""
    infos = environment.reset(seed=0)[1]
    return any(isinstance(info, dict) and MASK in info for info in infos.values())


def _random_play(game: Game) -> NDArray[np.float64]:
    """(TRIAL_EPISODES, agents) rewards, on a game of one board."""
    rng, earned = np.random.default_rng(0), []
    for _ in range(TRIAL_EPISODES):
        game.reset(rng)
        while game.can_act().any():
            joint = game.no_actions()
            for agent, role in enumerate(game.roles):
                mask = role.mask(game.observe(agent)) if role.mask_field else None
                joint.put([0], agent, role.action_space.random(rng.random(1), mask))
            game.step(joint.array)
        earned.append(game.rewards()[0])
    return np.array(earned)
