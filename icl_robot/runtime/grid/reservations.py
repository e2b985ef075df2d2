"""Cell reservations. No cell is granted while another robot may be in it."""

from dataclasses import dataclass, field

from icl_robot.runtime.geometry import Cell, GridFrame, Lane
from icl_robot.runtime.protocol import NEVER
from icl_robot.runtime.watchdog.protocol import NO_LANE, Grant, Report
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.runtime.watchdog.tokens import Tokens


@dataclass
class Reservation:
    """The cells that one robot has reserved, and its last report."""

    cells: set[Cell] = field(default_factory=set)
    """Only a newer report with a fresh pose releases any of these."""
    report: Report | None = None
    heard_s: float = NEVER
    move: int = 0
    """The number of the last move granted since the robot was armed, or 0."""
    lane: Lane = NO_LANE
    under_way: bool = False
    in_other_room: bool = False

    @property
    def taken_out(self) -> bool:
        """Whether an operator took the robot out by e-stop or teleop, even if it is silent now."""
        report = self.report
        by_a_person = report and report.cause in (Reason.EMERGENCY, Reason.TELEOP)
        return bool(by_a_person and self.cells and not (report and report.armed))


class Reservations:
    def __init__(self, grid: GridFrame, free: set[Cell], robots: int, run: int, timeout_s: float):
        """`free` is every cell that a robot may stand on."""
        self._grid, self._free, self._run, self._timeout_s = grid, free, run, timeout_s
        self.by_robot = [Reservation() for _ in range(robots)]
        self._tokens = Tokens(timeout_s)
        self._moves = 0

    def hear(self, robot: int, report: Report, now: float) -> None:
        reservation = self.by_robot[robot]
        reservation.in_other_room = report.room != self._grid.id
        if reservation.in_other_room or not self._is_newest(reservation, report, now):
            return
        last, reservation.report, reservation.heard_s = reservation.report, report, now
        if last is None or (last.process, last.epoch) != (report.process, report.epoch):
            reservation.move, reservation.lane, reservation.under_way = 0, NO_LANE, False
        if not report.located:
            return
        if reservation.move:
            if report.arrived and report.move == reservation.move:
                reservation.cells, reservation.under_way = {reservation.lane.target}, False
            return
        under = self._grid.under(report.pose.point, report.reach_m)
        reservation.cells = under.cells() if report.still else reservation.cells | under.cells()
        if report.armed and self._all_accounted_for(now) and not self._crowded(robot):
            self._grant(reservation, under)  # a stop may have left it anywhere: first, to a centre

    def answer(self, robot: int, report: Report, now: float) -> Grant:
        """Even an ignored report is answered, since the next report needs a fresh token."""
        reservation, token = self.by_robot[robot], self._tokens.issue(now)
        grant = Grant(report.token, self._grid.id, self._run, token, Reason.WAITING)
        if reservation.report is not report:
            return grant
        if self._crowded(robot):
            return grant._replace(objection=Reason.NO_ROOM)
        objection = Reason.NONE if self._all_accounted_for(now) else Reason.WAITING
        return grant._replace(objection=objection, move=reservation.move, lane=reservation.lane)

    def request(self, robot: int, cell: Cell) -> bool:
        """Grant a standing robot the move to a cell beside it, if that is free."""
        reservation = self.by_robot[robot]
        (row, column), blocked = reservation.lane.target, self.blocked(robot)
        if not self.standing(robot) or abs(cell[0] - row) + abs(cell[1] - column) != 1:
            return False
        if cell not in self._free or cell in blocked or (row, column) in blocked:
            return False
        self._grant(reservation, Lane((row, column), cell))
        return True

    def blocked(self, robot: int) -> set[Cell]:
        """The cells that the other robots have reserved."""
        own = self.by_robot[robot]
        return {
            cell
            for reservation in self.by_robot
            if reservation is not own
            for cell in reservation.cells
        }

    def silent(self, robot: int, now: float) -> bool:
        return now - self.by_robot[robot].heard_s > self._timeout_s

    def in_service(self, robot: int, now: float) -> bool:
        return bool(self.by_robot[robot].move) and not self.silent(robot, now)

    def standing(self, robot: int) -> bool:
        """Whether it is armed, and has arrived in the target of its last move."""
        return bool(self.by_robot[robot].move) and not self.by_robot[robot].under_way

    def _is_newest(self, reservation: Reservation, report: Report, now: float) -> bool:
        issued_s = self._tokens.issued_s(report.echo, now)
        if issued_s is None or report.run != self._run:
            return False
        if reservation.report and reservation.report.process == report.process:
            return report.token > reservation.report.token
        # A new process is the later one if it echoes a token issued since the old one was heard.
        return issued_s > reservation.heard_s

    def _all_accounted_for(self, now: float) -> bool:
        """Whether every robot's place is known. Accepted reports are always for this run."""
        return all(
            reservation.taken_out
            or (
                reservation.report
                and reservation.report.located
                and (reservation.report.armed or reservation.report.still)
                and not self.silent(robot, now)
            )
            for robot, reservation in enumerate(self.by_robot)
        )

    def _crowded(self, robot: int) -> bool:
        cells = self.by_robot[robot].cells
        return not (cells <= self._free and cells.isdisjoint(self.blocked(robot)))

    def _grant(self, reservation: Reservation, lane: Lane) -> None:
        self._moves += 1
        reservation.move, reservation.lane, reservation.under_way = self._moves, lane, True
        reservation.cells |= lane.cells()
