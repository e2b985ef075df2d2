"""A Gymnasium task, named by its id, as a PettingZoo parallel environment.

Multi-agent tasks such as lbforaging's and rware's have a Tuple of spaces, one for each agent, and
a list of rewards. Any other task has one agent.
"""

from importlib import import_module
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from icl_robot.errors import UserError

_PACKAGES = {"Foraging": "lbforaging", "rware": "rware"}
"""The packages that register the ids which start with these words."""


def full_id(name: str) -> str:
    """`package:id`, for an id that Gymnasium knows once that package is imported."""
    package, _, task = name.rpartition(":")
    package = package or _PACKAGES.get(task.partition("-")[0], "gymnasium")
    try:
        import_module(package)
    except (ImportError, TypeError) as error:
        raise UserError(f"The task {name!r} needs the package {package}: {error}.") from None
    try:
        gymnasium.spec(task)
    except gymnasium.error.Error as error:
        versions = [each for each in gymnasium.registry if each.startswith(f"{task}-v")]
        advice = f"Did you mean {versions[-1]!r}?" if versions else " ".join(str(error).split())
        raise UserError(
            f"There is no Gymnasium task {task!r}. {advice} One from another package is named as "
            "package:id."
        ) from None
    return f"{package}:{task}"


class GymEnv(ParallelEnv):  # type: ignore[misc]
    def __init__(self, name: str, /, **args: Any):
        # Gymnasium's checker expects one reward, and warns of a list.
        made: Any = gymnasium.make(name, disable_env_checker=True, **args)
        self.env, observed, acted = made, made.observation_space, made.action_space
        self._several = isinstance(observed, spaces.Tuple) and isinstance(acted, spaces.Tuple)
        self.possible_agents = [f"agent_{i}" for i in range(len(acted) if self._several else 1)]
        self.agents = self.possible_agents
        self.observation_spaces = self._by_agent(observed)
        self.action_spaces = self._by_agent(acted)

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        observations, info = self.env.reset(seed=seed, options=options)
        return self._by_agent(observations), self._infos(info)

    def step(self, actions: dict[str, Any]) -> tuple[Any, ...]:
        joint = tuple(actions.values())
        observations, *figures, info = self.env.step(joint if self._several else joint[0])
        return self._by_agent(observations), *map(self._for_each, figures), self._infos(info)

    def close(self) -> None:
        self.env.close()

    def _by_agent(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.agents, values if self._several else [values], strict=True))

    def _for_each(self, figure: Any) -> dict[str, Any]:
        """From one value for all agents, or one for each."""
        if isinstance(figure, list | tuple) or (isinstance(figure, np.ndarray) and figure.ndim):
            return dict(zip(self.agents, figure, strict=True))
        return dict.fromkeys(self.agents, figure)

    def _infos(self, info: dict[str, Any]) -> dict[str, Any]:
        masks = self._by_agent(info["action_mask"]) if "action_mask" in info else {}
        return {agent: {"action_mask": mask} for agent, mask in masks.items()}
