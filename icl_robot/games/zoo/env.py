"""One of our games as a PettingZoo parallel environment, for other trainers."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from icl_robot.errors import UserError, suggest
from icl_robot.games.actions import Box
from icl_robot.games.base import Game

Observations = dict[str, NDArray[np.float32]]
Infos = dict[str, dict[str, Any]]


class GameEnv(ParallelEnv):  # type: ignore[misc]
    """A step applies the actions in agent order. The episode ends for all agents at once, but for
    those of the navigation game, who leave as they arrive or collide.

    The action of an agent that has to wait is ignored; `info["can_act"]` tells. Where agents have
    goals, each is given one at random, as the last number of its observation.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "icl_robot", "render_modes": ["ansi"]}

    def __init__(self, game: Game, render_mode: str | None = None):
        if render_mode not in (None, *(modes := self.metadata["render_modes"])):
            raise UserError(
                f"There is no render_mode {render_mode!r}. {suggest(str(render_mode), modes)}"
            )
        self.game, self.render_mode = game, render_mode
        self.possible_agents = [f"{role.name}_{agent}" for agent, role in enumerate(game.roles)]
        self.agents: list[str] = []
        self.observation_spaces = {}
        self.action_spaces: dict[str, spaces.Space[Any]] = {}
        for name, role in zip(self.possible_agents, game.roles, strict=True):
            goal = [[0], [len(role.goals) - 1]] if role.goals else [[], []]
            low, high = np.hstack([role.bounds, goal]).astype(np.float32)
            self.observation_spaces[name] = spaces.Box(low, high)
            if isinstance(space := role.action_space, Box):
                self.action_spaces[name] = spaces.Box(
                    *np.array([space.low, space.high], np.float32)
                )
            else:
                self.action_spaces[name] = spaces.Discrete(len(role.actions))
        boxes = self.observation_spaces.values()
        self.state_space = spaces.Box(
            np.hstack([box.low for box in boxes]), np.hstack([box.high for box in boxes])
        )
        self._indices = {name: agent for agent, name in enumerate(self.possible_agents)}
        self._rng = np.random.default_rng()

    def observation_space(self, agent: str) -> spaces.Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> "spaces.Space[Any]":
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Observations, Infos]:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self.game.reset(self._rng)
        self._goals = self.game.assign_goals(self._rng)[0].tolist()
        self._can_act = self.game.can_act()[0].tolist()
        self._paid = np.zeros(self.game.agents)
        absent = self.game.terminated()[0]
        self.agents = [name for name, agent in self._indices.items() if not absent[agent]]
        return self._observations(self.agents), self._infos(self.agents)

    def step(
        self, actions: dict[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        if not self.agents:
            raise UserError("The episode is over, or has not begun. Call reset() first.")
        game, names, joint = self.game, self.agents, self.game.no_actions()
        for name, action in actions.items():
            self._check(name, action)
            if self._can_act[agent := self._indices[name]]:
                joint.put(0, agent, action)
        game.step(joint.array)
        self._can_act = game.can_act()[0].tolist()
        over = not any(self._can_act)
        earned = game.rewards()[0] if over or not game.pays_at_end else self._paid
        gained, self._paid = (earned - self._paid).tolist(), earned.copy()
        ended, cut = game.terminated()[0].tolist(), game.truncated()[0].tolist()
        rewards, terminations, truncations = {}, {}, {}
        for name in names:
            agent = self._indices[name]
            rewards[name], truncations[name] = gained[agent], cut[agent]
            terminations[name] = ended[agent] or (over and not cut[agent])
        self.agents = [name for name in names if not (terminations[name] or truncations[name])]
        return self._observations(names), rewards, terminations, truncations, self._infos(names)

    def state(self) -> NDArray[np.float32]:
        """Every agent's observation, joined, for a central critic."""
        return np.concatenate(list(self._observations(self.possible_agents).values()))

    def close(self) -> None:
        self.game.close()

    def render(self) -> str:
        picture = self.game.picture()
        cells = [[" ."] * picture.columns for _ in range(picture.rows)]
        for thing in picture.things:
            cells[thing.row][thing.column] = thing.glyph.rjust(2)
        return "\n".join([*map("".join, cells), *picture.captions])

    def _check(self, name: str, action: Any) -> None:
        if name not in self._indices:
            raise UserError(f"There is no agent {name!r}. {suggest(str(name), self.agents)}")
        role = self.game.roles[self._indices[name]]
        count = len(role.actions)
        if role.action_bounds:  # the game clips a vector to its bounds
            values = np.asarray(action)
            if values.shape != (count,) or values.dtype.kind not in "iuf" or np.isnan(values).any():
                raise UserError(f"{name} chose {action!r}, but its action is {role.action_space}.")
            return
        plain = isinstance(action, int | np.integer)  # the space's own check is slower
        if not (0 <= action < count if plain else action in self.action_spaces[name]):
            raise UserError(f"{name} chose {action!r}, but its actions are 0 to {count - 1}.")

    def _observations(self, names: list[str]) -> Observations:
        observations = {}
        for name in names:
            role = self.game.roles[agent := self._indices[name]]
            observations[name] = seen = np.empty(role.size + bool(role.goals), np.float32)
            seen[: role.size] = self.game.observe(agent)[0]
            if role.goals:
                seen[-1] = self._goals[agent]
        return observations

    def _infos(self, names: list[str]) -> Infos:
        return {name: {"can_act": self._can_act[self._indices[name]]} for name in names}
