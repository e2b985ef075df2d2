"""What a simulation reports."""

from typing import Literal

from icl_robot.runtime.sensor.protocol import Outcome
from icl_robot.settings.base import Settings
from icl_robot.settings.world import Placement

CONTACTS, TRUTH, SUMMARY = "physics/contacts", "physics/truth", "supervisor/summary"


class Contact(Settings):
    robot: str
    touched: str
    """Another robot's name, or `a wall or a box`, `a post` or `a person`."""
    drove_into: bool
    """Whether the robot's wheels were moving it that way."""
    time_s: float
    at_m: tuple[float, float]
    speed_m_s: float
    """Of its wheels, towards what it touched."""

    def __str__(self) -> str:
        how = "drove into" if self.drove_into else "was touched by"
        speed = f" at {self.speed_m_s:.2f} m/s" if self.drove_into else ""
        place = "({:.2f}, {:.2f})".format(*self.at_m)
        return f"{self.robot} {how} {self.touched}{speed}, at {place} after {self.time_s:.1f} s."


class TripResult(Settings):
    """How one goal ended."""

    robot: str
    goal_m: tuple[float, float] | None
    """In the world, if the simulation handed it out."""
    outcome: Outcome
    reason: str
    duration_s: float
    path_m: float
    true_remaining_m: float | None
    """From where the robot really stood at the end to `goal_m`."""

    def __str__(self) -> str:
        goal = "({:g}, {:g})".format(*self.goal_m) if self.goal_m else "its goal"
        left = "" if self.true_remaining_m is None else f", {self.true_remaining_m:.2f} m from it"
        how = f"{self.outcome.replace('_', ' ')} after {self.duration_s:.1f} s"
        return f"{self.robot} to {goal}: {how} and {self.path_m:.2f} m{left}. {self.reason}".strip()


class RobotSummary(Settings):
    true_pose: Placement | None
    believed_pose: Placement | None
    """Its watchdog's, when it was last localised."""
    worst_error_m: float
    """Between those two, while it was armed."""
    driven_m: float
    held_s: dict[str, float]
    """For each reason, how long the watchdog cut its velocity down."""
    stops: dict[str, int]
    """For each reason, how often it was disarmed."""

    def __str__(self) -> str:
        def place(pose: Placement | None) -> str:
            return "({:.2f}, {:.2f}, {:.0f} deg)".format(*pose) if pose else "no known place"

        held = ", ".join(f"{name} {seconds:g} s" for name, seconds in self.held_s.items())
        stops = ", ".join(f"{name} x{count}" for name, count in self.stops.items())
        return (
            f"drove {self.driven_m:.1f} m. It is at {place(self.true_pose)} and believes "
            f"{place(self.believed_pose)}; the worst error was {self.worst_error_m:.3f} m. "
            f"Held: {held or 'never'}. Disarmed: {stops or 'never'}."
        )


class Summary(Settings):
    version: Literal[1] = 1
    episodes: int
    """The goals that have ended. In a game the floor counts the episodes, and this is 0."""
    reached: int
    goals: list[TripResult]
    contacts: list[Contact] | None
    """None for mock bases, which pass through things."""
    robots: dict[str, RobotSummary]
    needs_person: str | None
    """Why the run ended early."""

    def __str__(self) -> str:
        lines = [f"{name} {robot}" for name, robot in self.robots.items()]
        if self.contacts is not None:
            driven = sum(contact.drove_into for contact in self.contacts)
            blame = f", of which a robot drove into {driven}" if self.contacts else ""
            lines.append(f"Contacts: {len(self.contacts)}{blame}.")
        if self.goals:
            lines.append(f"Reached {self.reached} of {self.episodes} goals.")
        return "\n".join(lines)
