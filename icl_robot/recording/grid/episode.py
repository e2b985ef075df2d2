"""All that a bag holds of one episode, without the protocol's repeats."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from numpy.typing import NDArray

from icl_robot.runtime.protocol import (
    Action,
    EstimatorUpdate,
    FloorInfo,
    Identity,
    Observation,
    Result,
)

SKEW_NS = 2_000_000_000
"""How much later than a message a recorder may get one that was sent before it on another topic."""


class Stamp(NamedTuple):
    place: int
    """The message's index in the bag."""
    received_ns: int
    sent_ns: int
    """On the sender's clock, or the time of receiving in a bag that does not keep it."""

    def precedes(self, other: "Stamp") -> bool:
        """Orders one robot's messages. Its clock may jump, so only close send times are used."""
        if abs(self.received_ns - other.received_ns) < SKEW_NS and self.sent_ns != other.sent_ns:
            return self.sent_ns < other.sent_ns
        return self.place < other.place


class AgentStart(NamedTuple):
    """An agent has started, met a new floor, or had its estimator reset."""

    stamp: Stamp
    identity: Identity


def shadow_at(starts: Sequence[AgentStart], stamp: Stamp) -> Identity | None:
    """The shadow that sent a message. A latched start may have been recorded after it."""
    earlier = (each.identity for each in reversed(starts) if each.stamp.precedes(stamp))
    return next(earlier, starts[0].identity if starts else None)


@dataclass
class RobotMessages:
    """One robot's messages in an episode."""

    observations: dict[int, Observation] = field(default_factory=dict)
    """By number."""
    observed: dict[int, Stamp] = field(default_factory=dict)
    final: Observation | None = None
    actions: dict[Action, Stamp] = field(default_factory=dict)
    """In the order sent."""
    acknowledgement: tuple[Action, Stamp] | None = None
    """The first. The agent learns right after sending it."""
    shadow_actions: dict[Action, Stamp] = field(default_factory=dict)
    """What a shadow policy would have done in their place."""
    estimator_update: EstimatorUpdate | None = None
    learned: Stamp | None = None
    outputs: dict[str, dict[int, NDArray[Any]]] = field(default_factory=dict)
    """For each further output of the policy, by the number of the observation."""

    def latencies_ms(self) -> list[float]:
        """From the sending of each observation to the sending of its answer.

        The least delay to the recorder on each topic stands for the offset of its sender's clock.
        """
        observed = self.observed
        if not (observed and self.actions):
            return []
        floor_ns, robot_ns = (
            min(stamp.received_ns - stamp.sent_ns for stamp in stamps.values())
            for stamps in (observed, self.actions)
        )
        return [
            (stamp.sent_ns + robot_ns - observed[action.number].sent_ns - floor_ns) / 1e6
            for action, stamp in self.actions.items()
            if action.number in observed
        ]


@dataclass
class RecordedEpisode:
    run: int
    """1 for the bag's first floor, and one more each time that a floor is started."""
    number: int
    place: int
    """The index of its first message in the bag."""
    received_ns: int
    floor: FloorInfo | None = None
    floor_namespace: str = ""
    result: Result | None = None
    messages: dict[str, RobotMessages] = field(default_factory=dict)
    """By the robot's namespace."""
    skipped: int = 0
    """Episodes just before this one of which the bag holds nothing, the run's first ones aside."""

    @cached_property
    def robots(self) -> list[str]:
        """The namespace of each agent."""
        if not self.floor:
            return sorted(self.messages)
        return [f"{self.floor_namespace}/{name}".lstrip("/") for name in self.floor.robots]

    @property
    def name(self) -> str:
        return f"episode {self.number}" + f" of run {self.run}" * (self.run > 1)

    def involves(self, robot: str) -> bool:
        """A bag may also hold the robots of other floors, and some that were taken out."""
        absent = self.result.absent if self.result else ()
        playing = [name for index, name in enumerate(self.robots) if index not in absent]
        return robot in self.messages or not self.floor or robot in playing

    def missing_actions(self, robot: str) -> int:
        """Moves that the floor has counted, and that no action in the bag made."""
        messages, made = self.messages.get(robot) or RobotMessages(), 0
        if messages.observations:
            made = max(each.step for each in messages.observations.values())
        if not messages.final and self.result and self.floor and robot in self.robots:
            # In a joint game this also counts the steps that a late robot idled.
            index = self.robots.index(robot)
            made = sum(agent == index for agent, _ in self.result.moves)
        return made - len({action.step for action in messages.actions if action.step < made})

    @property
    def reward(self) -> float | None:
        """The mean over the robots, if the game's rules ended the episode."""
        result = self.result
        return result.mean_reward if result and result.end == "ended" else None

    @property
    def end(self) -> str:
        return self.result.end if self.result else "unknown"
