"""What a report shows, gathered in one pass over a bag."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from icl_robot.recording.grid.bag import Bag
from icl_robot.recording.grid.episode import RecordedEpisode, RobotMessages, shadow_at
from icl_robot.recording.report.diagnostics import Diagnostics
from icl_robot.recording.report.series import Durations, Series
from icl_robot.runtime.protocol import EstimatorUpdate, Identity
from icl_robot.runtime.swapping.comparison import Disagreement

MAX_CLOSURES = 20
EXAMPLES = 4


@dataclass
class Output:
    """A further output of a policy, such as a belief."""

    examples: list[tuple[str, NDArray[Any]]] = field(default_factory=list)
    """The first episodes by name, each as (moves, elements)."""
    highest: Series = field(default_factory=Series)
    """The output's largest element, against the number of moves made."""


@dataclass
class RobotFigures:
    policies: dict[str, Identity] = field(default_factory=dict)
    moves: int = 0
    mu: Series = field(default_factory=Series)
    sigma: Series = field(default_factory=Series)
    goals: defaultdict[int, Series] = field(default_factory=lambda: defaultdict(Series))
    estimator_update: EstimatorUpdate | None = None
    latency: Durations = field(default_factory=Durations)
    outputs: defaultdict[str, Output] = field(default_factory=lambda: defaultdict(Output))
    shadows: dict[str, tuple[Identity, Disagreement]] = field(default_factory=dict)
    """By the policy's hash."""

    def labels(self, output: str) -> tuple[str, ...]:
        return next((each.outputs.get(output, ()) for each in self.policies.values()), ())


class Summary:
    def __init__(self, bag: Bag):
        self.bag = bag
        self.rewards = Series()
        self.robots: defaultdict[str, RobotFigures] = defaultdict(RobotFigures)
        self.ends: Counter[str] = Counter()
        self.lost = Counter(dict.fromkeys(("episodes", "observations", "actions", "estimates"), 0))
        self.restarts: list[int] = []
        """Where on the axis of episodes each floor after the first begins."""
        self.closures: list[tuple[int, str]] = []
        """Where on that axis goals closed or opened again, and which."""
        self.diagnostics = Diagnostics()
        self._closed: set[int] = set()
        self._rejected: dict[int, dict[str, int]] = {}
        self._offsets: dict[int, int] = {}
        self._next_x = 0
        bag.on_status = self._add_status

    @property
    def rejected(self) -> Counter[str]:
        """Actions that the floors did not apply, by reason."""
        return sum(map(Counter, self._rejected.values()), Counter())

    def read(self) -> Iterator[RecordedEpisode]:
        """Passes each episode on, once it is counted."""
        for episode in self.bag.episodes():
            if self._offsets and episode.run not in self._offsets:
                self.restarts.append(self._next_x)
            x = self._offsets.setdefault(episode.run, self._next_x) + episode.number
            self._next_x = max(self._next_x, x + 1)
            if (reward := episode.reward) is not None:
                self.rewards.add(x, reward)
            self.ends[episode.end] += 1
            if episode.result:
                self._rejected[episode.run] = episode.result.rejected
                self._note_closures(episode, set(episode.result.closed_goals), x)
            for name, messages in episode.messages.items():
                self._add_messages(self.robots[name], messages, episode, x)
                self._add_shadow(name, messages)
            self._count_losses(episode)
            yield episode

    def _note_closures(self, episode: RecordedEpisode, closed: set[int], x: int) -> None:
        noun = "dock" if episode.floor and episode.floor.game.name == "warehouse" else "goal"
        changes = [
            f"{noun}{'s' * (len(goals) > 1)} {', '.join(map(str, sorted(goals)[:12]))} {change}"
            for goals, change in (
                (closed - self._closed, "closed"),
                (self._closed - closed, "opened"),
            )
            if goals
        ]
        if changes and len(self.closures) < MAX_CLOSURES:
            self.closures.append((x, " and ".join(changes)))
        self._closed = closed

    def _add_messages(
        self, robot: RobotFigures, messages: RobotMessages, episode: RecordedEpisode, x: int
    ) -> None:
        robot.moves += len(messages.actions)
        for latency_ms in messages.latencies_ms():
            robot.latency.add(latency_ms)
        if update := messages.estimator_update:
            robot.estimator_update = update
            robot.mu.add(x, update.estimate.mu)
            robot.sigma.add(x, update.estimate.sigma)
            for row in update.goals:
                if row.count:
                    robot.goals[row.key].add(x, row.mu)
        for name, by_number in messages.outputs.items():
            rows = [
                (a.step, by_number[a.number]) for a in messages.actions if a.number in by_number
            ]
            sizes = {len(values) for _, values in rows}
            if len(sizes) != 1 or 0 in sizes:
                continue
            output, stacked = robot.outputs[name], np.array([values for _, values in rows])
            for (step, _), highest in zip(rows, stacked.max(axis=1).tolist(), strict=True):
                output.highest.add(step, highest)
            if len(output.examples) < EXAMPLES:
                output.examples.append((episode.name, stacked))

    def _add_shadow(self, name: str, messages: RobotMessages) -> None:
        made = {action.number: action.action for action in messages.actions}
        for action, stamp in messages.shadow_actions.items():
            if action.number in made and (identity := shadow_at(self.bag.shadows[name], stamp)):
                entry = self.robots[name].shadows.setdefault(
                    identity.sha256, (identity, Disagreement())
                )
                if np.shape(made[action.number]) == np.shape(action.action):
                    entry[1].add_actions(made[action.number], action.action)

    def _count_losses(self, episode: RecordedEpisode) -> None:
        self.lost["episodes"] += episode.skipped
        for name, robot in self.robots.items():
            while starts := self.bag.starts[name]:
                identity = starts.popleft().identity
                robot.policies[identity.sha256] = identity
            if not episode.involves(name):
                continue
            messages = episode.messages.get(name) or RobotMessages()
            unseen = {action.number for action in messages.actions} - messages.observations.keys()
            self.lost["observations"] += len(unseen) + bool(episode.result and not messages.final)
            self.lost["actions"] += episode.missing_actions(name)
            learned = robot.policies and messages.actions and episode.reward is not None
            self.lost["estimates"] += bool(learned and not messages.estimator_update)

    def _add_status(self, status: Any, time_ns: int) -> None:
        self.diagnostics.add(status, (time_ns - self.bag.first_ns) / 1e9)
