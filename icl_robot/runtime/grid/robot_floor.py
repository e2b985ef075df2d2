"""The floor for real robots: a move takes effect when the robot has arrived."""

import numpy as np

from icl_robot.errors import UserError
from icl_robot.games.actions import ActionValue
from icl_robot.games.base import Game
from icl_robot.games.grid import GridGame
from icl_robot.runtime.geometry import Cell, GridFrame
from icl_robot.runtime.grid.floor import Floor, Outgoing
from icl_robot.runtime.grid.reservations import Reservations
from icl_robot.runtime.protocol import Status
from icl_robot.runtime.watchdog.protocol import Grant, Report
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.settings.robots import RobotFloorSettings


def free_cells(game: Game) -> set[Cell]:
    """Where robots can stand. Raises UserError for a game that robots cannot play."""
    if not isinstance(game, GridGame) or game.joint:
        raise UserError(
            f"Robots cannot play {game.name}: it takes a game on a grid whose agents move one by "
            "one. Remove `room` to simulate it."
        )
    return {divmod(cell, game.columns) for cell in np.flatnonzero(~game.walls).tolist()}


class RobotFloor(Floor):
    """An episode needs every robot armed, and is aborted when one stops or falls silent.

    While two or more are armed, they play on without those that a person has taken out.
    """

    game: GridGame

    def __init__(self, game: Game, settings: RobotFloorSettings):
        free, grid = free_cells(game), GridFrame(settings.room, settings.rehearsal)
        super().__init__(game, settings)
        self._robots = range(game.agents)
        self.reservations = Reservations(
            grid, free, game.agents, self.run, settings.heartbeat_timeout_s
        )
        self._on_arrival: dict[int, int] = {}

    def on_report(self, robot: int, report: Report, now: float) -> Grant:
        self.reservations.hear(robot, report, now)
        self._abort_if_any_is_out(now)
        if robot in self._on_arrival and self.reservations.standing(robot):
            self._apply(robot, self._on_arrival.pop(robot), now)
        return self.reservations.answer(robot, report, now)

    def tick(self, now: float) -> Outgoing:
        self._abort_if_any_is_out(now)
        return super().tick(now)

    def ready(self, now: float) -> bool:
        reservations = self.reservations
        playing = [robot for robot in self._robots if not reservations.by_robot[robot].taken_out]
        standing = all(
            reservations.in_service(r, now) and reservations.standing(r) for r in playing
        )
        return standing and len(playing) >= min(2, len(self._robots)) and super().ready(now)

    def reset_game(self) -> None:
        for agent, reservation in zip(self.agents, self.reservations.by_robot, strict=True):
            agent.absent = reservation.taken_out
        start = {
            robot: self._cell(robot) for robot in self._robots if not self.agents[robot].absent
        }
        for robot in sorted({*self._robots} - {*start}):
            start[robot] = self._nearest_spare_cell(robot, {*start.values()})
        self.start, self.reserved = tuple(start[robot] for robot in self._robots), []
        self.game.seeded_reset(self.settings.seed, self.episode, np.array(self.start))

    def carry_out(self, robot: int, action: ActionValue, now: float) -> None:
        assert isinstance(action, int)  # a grid game's actions are a choice of one
        target = self._target(robot, action)
        if target == self._cell(robot):
            self._apply(robot, action, now)
        elif self.reservations.request(robot, divmod(target, self.game.columns)):
            self._on_arrival[robot] = action
        else:
            self.end(Status.ABORTED, now, f"{self.agents[robot].name}'s next cell was not free.")

    def end(self, status: Status, now: float, reason: str = "") -> None:
        self._on_arrival.clear()  # the robots still finish these moves, and hold their cells
        super().end(status, now, reason)

    def problems(self, now: float) -> list[str]:
        found = []
        for robot, reservation in enumerate(self.reservations.by_robot):
            name, report = self.agents[robot].name, reservation.report
            if reservation.in_other_room:
                found.append(f"{name} is in another room: {Reason.OTHER_ROOM.text}")
            elif reservation.taken_out and self.playing:
                found.append(f"{name} is taken out, and holds its cells until it is armed.")
            elif report is None or self.reservations.silent(robot, now):
                found.append(
                    f"{name}'s watchdog is silent: start `icl-robot robot` on it, and check the "
                    "network and ROS_DOMAIN_ID. It keeps its cells, and no episode starts."
                )
            elif not report.armed:
                found.append(f"{name} is disarmed: {report.advice}")
        return found

    def _abort_if_any_is_out(self, now: float) -> None:
        present = (robot for robot in self._robots if not self.agents[robot].absent)
        out = [robot for robot in present if not self.reservations.in_service(robot, now)]
        if self.playing and out:
            self.end(Status.ABORTED, now, " ".join(self._why_out(robot, now) for robot in out))

    def _why_out(self, robot: int, now: float) -> str:
        name, report = self.agents[robot].name, self.reservations.by_robot[robot].report
        if report is None or self.reservations.silent(robot, now):
            return f"{name}'s watchdog fell silent."
        if report.armed:
            return f"{name} was stopped and armed again."
        return f"{name} stopped: {report.cause.text}"

    def _cell(self, robot: int) -> int:
        row, column = self.reservations.by_robot[robot].lane.target
        return row * self.game.columns + column

    def _nearest_spare_cell(self, robot: int, taken: set[int]) -> int:
        """The game needs a cell for every robot, even one that has been driven off the grid."""
        row, column = min(self.reservations.by_robot[robot].cells)

        def distance(cell: int) -> int:
            to_row, to_column = divmod(cell, self.game.columns)
            return abs(to_row - row) + abs(to_column - column)

        return min(sorted({*np.flatnonzero(~self.game.walls).tolist()} - taken), key=distance)

    def _blocked(self, robot: int) -> tuple[int, ...]:
        rows, columns = self.game.rows, self.game.columns
        return tuple(
            row * columns + column
            for row, column in sorted(self.reservations.blocked(robot))
            if 0 <= row < rows and 0 <= column < columns
        )

    def _target(self, robot: int, action: int) -> int:
        with self.game.reserving(self._blocked(robot)):
            return int(self.game.target(robot, np.array([action]))[0])

    def _apply(self, robot: int, action: int, now: float) -> None:
        if self._target(robot, action) != self._cell(robot) or not self.game.can_act()[0, robot]:
            name = self.agents[robot].name
            self.end(Status.ABORTED, now, f"The game changed while {name} was on its way.")
            return
        self.reserved.append(self._blocked(robot))
        with self.game.reserving(self.reserved[-1]):
            self.game.move(robot, action)
        self.applied({robot: action}, now)
