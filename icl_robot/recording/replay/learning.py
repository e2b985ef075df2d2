"""Follows a robot's estimator through a bag, and checks its estimates and its choices of goal."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from icl_robot.estimator import MAX_REWARD, Estimator, Table
from icl_robot.policy.metadata import GOAL_KEY
from icl_robot.recording.replay.findings import Finding, Findings
from icl_robot.runtime.controller import Controller
from icl_robot.runtime.goals import choose_goal
from icl_robot.runtime.protocol import Estimate, EstimatorUpdate, Observation

_UNSEEN = "the robot had learned from episodes that the bag lacks."


class Learning:
    """A mismatch is a difference only if the bag holds all that the robot has learned from.

    Otherwise it is unverifiable, and replay continues from the estimates that the robot published.
    Those reproduce its next choice of goal, but not a variance below the sigma floor.
    """

    def __init__(self, controller: Controller, findings: Findings, goal_rule: int = 2):
        self._controller, self._findings = controller, findings
        self._rule = choose_goal if goal_rule == 2 else self._first_goal_rule
        self._unpaid_at: int | None = None
        self._exact = True
        """Whether our table is the robot's."""
        self._in_step = True
        """Whether our table is close enough to give the robot's next goal."""
        self._odd_goal: Finding | None = None
        """Settled at the next update, whose counts show whether the bag has missed anything."""

    def lose_track(self) -> None:
        self._exact = self._in_step = False

    def check_goal(self, goal: int, values: NDArray[Any], where: Finding) -> None:
        self.settle_goal()
        self._controller.reset(where.episode)
        if (chosen := self._controller.choose_goal(values, self._rule)) == goal:
            self._findings.counts["goals"]["confirmed"] += 1
        else:
            text = f"the bag has goal {goal}, and the estimator chooses goal {chosen}."
            self._odd_goal = where._replace(text=text)

    def settle_goal(self) -> None:
        if (where := self._odd_goal) and self._in_step:
            self._findings.add("goals", "different", where)
        elif where:
            self._findings.add("goals", "unverifiable", where._replace(text=_UNSEEN))
        self._odd_goal = None

    def learn(
        self, final: Observation | None, goal: int, update: EstimatorUpdate | None, where: Finding
    ) -> None:
        if update and update.goals and self._controller.policy.metadata.key == GOAL_KEY:
            goal = update.estimate.key  # so that a wrong goal in the actions stays one difference
        agreed = False
        if final:
            ours = self._controller.update(final.reward, final.values, goal)
            self._note_pay(goal, final.reward)
        else:
            self.lose_track()
        if final and update:
            agreed = self._compare(ours, final.reward, update, where)
        else:
            text = "the bag lacks the " + ("robot's estimate." if final else "final observation.")
            self._findings.add("estimates", "unverifiable", where._replace(text=text))
        self.settle_goal()
        if update:
            self._in_step = True
            if not agreed:
                self._adopt(update, goal)

    def learn_by_key(self, update: EstimatorUpdate, where: Finding) -> None:
        """For a robot with no floor, whose update is the only record of the key and the reward."""
        ours = self._controller.learn(update.estimate.key, update.reward)
        if not self._compare(ours, update.reward, update, where):
            self._adopt(update, 0)

    def _compare(
        self, estimate: Estimate, reward: float, update: EstimatorUpdate, where: Finding
    ) -> bool:
        ours, theirs = [estimate], [update.estimate, *update.goals]
        if update.goals:
            ours += self._controller.estimates([row.key for row in update.goals])
        unequal = [pair for pair in zip(ours, theirs, strict=True) if not _close(*pair)]
        if not unequal and update.reward == reward:
            self._findings.counts["estimates"]["confirmed"] += 1
            return True
        if sum(row.count for row in theirs) > sum(row.count for row in ours) + 1e-6:
            self.lose_track()
        if self._exact:
            replayed, recorded = unequal[0] if unequal else (estimate, update.estimate)
            text = (
                f"the bag has {_tell(recorded)} after a reward of {update.reward:g}, "
                f"and the estimator gives {_tell(replayed)} after {reward:g}."
            )
            self._findings.add("estimates", "different", where._replace(text=text))
        else:
            self._findings.add("estimates", "unverifiable", where._replace(text=_UNSEEN))
        return False

    def _adopt(self, update: EstimatorUpdate, goal: int) -> None:
        self._exact = False
        table = self._controller.estimator.table()
        columns = zip(table.counts, table.means, table.variances, strict=True)
        rows = dict(zip(table.keys, columns, strict=True))
        for row in (update.estimate, *update.goals):
            ours = self._controller.estimates([row.key])[0]
            if row.count > 0 and all(abs(x) < MAX_REWARD for x in row) and not _close(ours, row):
                rows[row.key] = row.count, row.mu, row.sigma**2
        keys = sorted(rows)
        counts, means, variances = ([rows[key][column] for key in keys] for column in range(3))
        table = Table(keys=keys, counts=counts, means=means, variances=variances)
        self._controller.forget(table)
        self._note_pay(goal, update.reward)

    def _note_pay(self, goal: int, reward: float) -> None:
        self._unpaid_at = goal if reward <= self._controller.estimator.settings.baseline else None

    def _first_goal_rule(self, estimator: Estimator, count: int, rng: np.random.Generator) -> int:
        """The highest internal reward, but after an unpaid trip at times the least tried goal."""
        goals = rng.permutation(count)
        if self._unpaid_at is not None and count > 1 and rng.random() < 0.5:
            others = goals[goals != self._unpaid_at]
            return int(others[estimator.count(others).argmin()])
        return int(goals[estimator.internal_reward(goals).argmax()])


def _close(ours: Iterable[float], theirs: Iterable[float]) -> bool:
    pairs = zip(ours, theirs, strict=True)
    return all(math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-9) for a, b in pairs)


def _tell(row: Estimate) -> str:
    return f"mu {row.mu:.6g} and sigma {row.sigma:.6g} for key {row.key}"
