"""What a policy would have commanded over a bag, beside what the robot was commanded."""

import csv
import math
from collections import Counter
from typing import IO, Any

import numpy as np

from icl_robot.errors import UserError
from icl_robot.policy.file import Policy
from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.sensor.controller import TWIST
from icl_robot.runtime.watchdog.protocol import Velocity
from icl_robot.sensing.readings import BadReading


def refusal(error: UserError, time_s: float) -> tuple[str, str]:
    """Why a controller made no decision: in a few words, and in full."""
    cause = f"a bad {error.source}" if isinstance(error, BadReading) else "a NaN or infinite output"
    return f"for {cause}", f"at {time_s:.1f} s. {error}"


class CommandTable:
    """A CSV file with a row for each decision."""

    def __init__(self, file: IO[str]):
        self._writer = csv.writer(file)
        recorded = (f"recorded {axis}" for axis in TWIST)
        self._writer.writerow(
            ["robot", "time_s", "x_m", "y_m", "yaw_rad", *TWIST, *recorded, "output"]
        )

    def add(self, robot: str, time_s: float, pose: Pose, *rest: Any) -> None:
        """The name starts with a slash, so no spreadsheet takes it for a formula."""
        point, heading_rad = pose
        self._writer.writerow(
            [f"/{robot}", round(time_s, 4), point.real, point.imag, heading_rad, *rest]
        )


class Commands:
    """Of one policy, on one robot's readings."""

    def __init__(self, robot: str, policy: Policy, table: CommandTable | None = None):
        self.robot, self.policy, self._table = robot, policy, table
        self.count = 0
        self.skipped: Counter[str] = Counter()
        """Decisions that were due and not made, by the reason."""
        self.first_problem: dict[str, str] = {}
        self.notes: list[str] = []
        self._compared = 0
        self._sum, self._squared_difference = np.zeros(3), np.zeros(3)
        self._low, self._high = np.full(3, math.inf), np.full(3, -math.inf)

    def add(
        self, time_s: float, pose: Pose, velocity: Velocity, output: Any, recorded: Velocity | None
    ) -> None:
        self.count += 1
        self._sum += velocity
        self._low, self._high = np.minimum(self._low, velocity), np.maximum(self._high, velocity)
        if recorded and all(abs(each) < 1e9 for each in recorded):
            self._compared += 1
            self._squared_difference += np.subtract(velocity, recorded) ** 2
        if self._table:
            theirs = recorded or ("", "", "")
            self._table.add(self.robot, time_s, pose, *velocity, *theirs, output.tolist())

    def skip(self, reason: str, problem: str = "", count: int = 1) -> None:
        self.skipped[reason] += count
        if problem:
            self.first_problem.setdefault(reason, problem)

    def as_json(self) -> dict[str, Any]:
        return {
            "robot": self.robot,
            "path": str(self.policy.path),
            "sha256": self.policy.sha256,
            "decisions": self.count,
            "skipped": self.skipped,
            "commands": self._figures(),
            "notes": [*self.notes, *self.first_problem.values()],
        }

    def lines(self) -> list[str]:
        found = [*self.notes, f"  decisions  {self.count:,}"]
        for reason, count in self.skipped.most_common():
            first = self.first_problem.get(reason)
            found.append(f"  skipped    {count:,} {reason}" + f". The first: {first}" * bool(first))
        for axis, each in self._figures().items():
            line = (
                f"  {axis:11}mean {each['mean']:.3f}, from {each['min']:.3f} to {each['max']:.3f}"
            )
            if (difference := each["rms_difference"]) is not None:
                line += f"; it differs from the recorded by {difference:.3f} (RMS)"
            found.append(line)
        return found

    def _figures(self) -> dict[str, dict[str, Any]]:
        differences = np.sqrt(self._squared_difference / max(self._compared, 1))
        return {
            axis: {
                "mean": self._sum[at] / self.count,
                "min": self._low[at],
                "max": self._high[at],
                "rms_difference": differences[at] if self._compared else None,
            }
            for at, axis in enumerate(TWIST)
            if self.count and axis in self.policy.description.axes
        }
