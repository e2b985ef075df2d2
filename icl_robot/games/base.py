"""The interface of a game: a vectorised multi-agent environment.

A board is one copy of the environment. The trainer steps thousands at once, and the floor one.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from icl_robot.errors import UserError
from icl_robot.games.actions import NO_ACTION as NO_ACTION
from icl_robot.games.actions import ActionValue, JointActions
from icl_robot.games.picture import Picture
from icl_robot.games.role import Role
from icl_robot.sensing.description import Description
from icl_robot.settings.base import Settings
from icl_robot.settings.choice import Choice

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Metrics = dict[str, tuple[float, float]]
"""Means by name, each as its total and its count, so that those of batches add up."""


class Game(ABC):
    """A batch of boards. An episode is over on a board when no agent can act there."""

    name: str
    Options: ClassVar[type[Settings]] = Settings
    """The settings that may follow the name in a config."""
    map_options: ClassVar[tuple[str, ...]] = ()
    """The options that lay out the board. A policy, and a robot's estimates, hold for one map."""
    reads_any_map: ClassVar[bool] = False
    """Whether the observation describes the map so well that one policy serves all maps."""
    roles: tuple[Role, ...]
    """One for each agent."""
    outcome_field: str | None = None
    """The field of an agent's final observation that is its estimator's key by default."""
    reward_baseline: float = 0.0
    """A return that most episodes exceed. ICL's internal reward measures mu from it."""
    reward_scale: float = 1.0
    """The smallest difference in return that matters. It is the minimum of sigma."""
    forgetting: float = 1.0
    """The factor by which a robot's estimator discounts a key's history at each visit."""
    pays_at_end: bool = False
    """Whether an agent receives its reward only when the episode ends, not as it is earned."""
    joint: bool = False
    """Whether a step moves every agent, so that those who do not act take their idle action."""
    batched: bool = True
    """False where each board is a separate environment object, which can `restart` by itself."""
    outcome_is_return: bool = False
    """Whether the outcome field is only the `reward_class` of the agent's return."""
    evaluation_episodes: int = 2000
    """How many `evaluate` plays by default."""
    sensors: Description | None = None
    """If the agents are robots that read their sensors. Their policy then runs with no floor."""

    def __init__(self, options: Any, boards: int = 1):
        self.options = options
        self.boards = boards
        self.origin: dict[str, str] = {}
        """For an imported game, the option that says where its module is."""

    @property
    def agents(self) -> int:
        return len(self.roles)

    @property
    def choice(self) -> Choice:
        """Settings that make this game again, with no need of any other file."""
        return Choice(name=self.name, **self.origin, **self.options.model_dump(mode="json"))

    @abstractmethod
    def reset(self, rng: np.random.Generator) -> None:
        """Start a new episode on every board."""

    @abstractmethod
    def observe(self, agent: int) -> NDArray[Any]:
        """(boards, role.size), of any numeric type. Copy it to keep it past the next step."""

    @abstractmethod
    def can_act(self) -> Bools:
        """(boards, agents). False for an agent that has finished or has to wait."""

    @abstractmethod
    def step(self, actions: NDArray[Any]) -> None:
        """Apply (boards, agents) actions in agent order; NO_ACTION wherever one cannot act.

        If any role has several choices or a vector, they are (boards, agents, the longest action)
        floats instead, and NaN wherever one cannot act.
        """

    @abstractmethod
    def rewards(self) -> NDArray[np.float64]:
        """(boards, agents): each agent's undiscounted return so far in the episode."""

    def truncated(self) -> Bools:
        """(boards, agents): whose episode was truncated by a time limit, as opposed to terminated.

        A learner then bootstraps from the value of the last observation.
        """
        return np.zeros((self.boards, self.agents), bool)

    def terminated(self) -> Bools:
        """(boards, agents): whose own return is final, although others on the board play on."""
        return np.zeros((self.boards, self.agents), bool)

    def metrics(self) -> Metrics:
        """Figures beside the reward, such as a success rate, for episodes that have just ended."""
        return {}

    def restart(self, boards: Ints, rng: np.random.Generator) -> None:
        """Start a new episode on these boards alone. Only a game that is not `batched` does."""
        raise NotImplementedError

    def observe_at(self, boards: Ints, agents: Ints) -> NDArray[Any]:
        """(n, size), as a copy: what each of n agents of one role sees on its board.

        `agents` is sorted. A game with many agents overrides this, to skip the other boards.
        """
        views = (self.observe(each)[boards[agents == each]] for each in np.unique(agents).tolist())
        return np.concatenate(list(views))

    def seeded_reset(self, seed: int, episode: int) -> None:
        """Reset so that a seed and an episode's number always give the same boards."""
        self.reset(np.random.default_rng([seed, episode]))

    def briefing(self, agent: int, observation: NDArray[Any]) -> str:
        """Text for a person playing this agent: what it observes that the picture does not show."""
        return ""

    # For a game whose roles list `goals`, of which an agent chooses one before each episode.

    def set_goal(self, agent: int, goals: Ints) -> None:
        """Record the goal that an agent has chosen on each board, before it moves."""
        raise NotImplementedError(f"{self.name} declares goals, so it must implement set_goal()")

    def goal_count(self, agent: int) -> int:
        """How many of the role's goals, from the first, exist on this map."""
        return len(self.roles[agent].goals)

    def close_goals(self, goals: tuple[int, ...]) -> None:
        """From now on these goals, and no others, pay nothing. No agent can observe that."""
        if goals:
            raise UserError(f"The game {self.name} has no goals to close, so remove {list(goals)}.")

    def sample_goals(self, rng: np.random.Generator) -> Ints:
        """(boards, agents): random goals for training and evaluation, where no robot chooses."""
        counts = [self.goal_count(agent) or 1 for agent in range(self.agents)]
        return rng.integers(counts, size=(self.boards, self.agents))

    def assign_goals(self, rng: np.random.Generator) -> Ints:
        """After a reset, give a sampled goal to every agent that has goals."""
        goals = self.sample_goals(rng)
        for agent, role in enumerate(self.roles):
            if role.goals:
                self.set_goal(agent, goals[:, agent])
        return goals

    def calibrate(self) -> None:  # noqa: B027
        """Fill in any options that have to be measured, before `choice` is stored for training."""

    def close(self) -> None:  # noqa: B027
        """Release whatever the game holds besides memory."""

    def picture(self, board: int = 0) -> Picture:
        return Picture()

    def idle_action(self, agent: int) -> ActionValue:
        """What an agent does in a step for which it has chosen nothing."""
        role = self.roles[agent]
        if role.idle_action is None:
            raise UserError(
                f"A slow or lost move needs an action that does nothing, and the {role.name} has "
                "none. Set the game's idle_action."
            )
        return role.idle_action

    def no_actions(self) -> JointActions:
        """A step in which nobody acts, for the caller to fill in."""
        return JointActions([role.action_space for role in self.roles], self.boards)

    def move_together(self, actions: Mapping[int, ActionValue]) -> None:
        """These agents take the same actions on every board, and the others do not act."""
        joint = self.no_actions()
        for agent, action in actions.items():
            if action != NO_ACTION:
                joint.put(slice(None), agent, action)
        self.step(joint.array)

    def move(self, agent: int, action: ActionValue) -> None:
        self.move_together({agent: action})


@runtime_checkable
class HasCeiling(Protocol):
    """A game that can compute an upper bound on its reward, for `evaluate ceiling`."""

    def ceiling(self) -> NDArray[np.float64]:
        """(boards,): for the boards as they stand after a reset."""


@runtime_checkable
class HasBoardFiles(Protocol):
    """A game whose starting states can be kept in a file, for `evaluate --boards` and `--trace`."""

    def read_boards(self, path: Path) -> Iterator[Any]:
        """The file's starting states. A faulty line raises a UserError that names it."""

    def set_boards(self, starts: list[Any]) -> None:
        """Start from one of those on each board."""

    def describe_boards(self) -> list[dict[str, object]]:
        """Each board as it stands, as the JSON object of a line of such a file."""
