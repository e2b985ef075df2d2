"""Which robot holds which cells. No cell is granted while another robot may be in it."""

from dataclasses import dataclass, field

from icl_robot.runtime.protocol import NEVER
from icl_robot.runtime.robots.plane import Cell, Lane, Layout
from icl_robot.runtime.robots.protocol import NO_LANE, Grant, Report
from icl_robot.runtime.robots.reasons import Reason
from icl_robot.runtime.robots.tokens import Tokens


@dataclass
class Holder:
    """The floor's record of one robot's body."""

    cells: set[Cell] = field(default_factory=set)
    """Only a report that is newer than all before, with a fresh pose, takes any away."""
    report: Report | None = None
    heard_s: float = NEVER
    move: int = 0
    """The last that it was granted since it was armed, or 0."""
    lane: Lane = NO_LANE
    under_way: bool = False
    in_other_room: bool = False

    @property
    def taken_out(self) -> bool:
        """Whether a person has stopped it or driven it aside. It may since have fallen silent."""
        report = self.report
        by_a_person = report and report.cause in (Reason.EMERGENCY, Reason.TELEOP)
        return bool(by_a_person and self.cells and not (report and report.armed))


class Reservations:
    def __init__(self, layout: Layout, free: set[Cell], robots: int, run: int, timeout_s: float):
        """`free` is every cell that a robot may stand on."""
        self._layout, self._free, self._run, self._timeout_s = layout, free, run, timeout_s
        self.holders = [Holder() for _ in range(robots)]
        self._tokens = Tokens(timeout_s)
        self._moves = 0

    def hear(self, robot: int, report: Report, now: float) -> None:
        holder = self.holders[robot]
        holder.in_other_room = report.room != self._layout.id
        if holder.in_other_room or not self._is_news(holder, report, now):
            return
        last, holder.report, holder.heard_s = holder.report, report, now
        if last is None or (last.process, last.era) != (report.process, report.era):
            holder.move, holder.lane, holder.under_way = 0, NO_LANE, False
        if not report.located:
            return
        if holder.move:
            if report.arrived and report.move == holder.move:
                holder.cells, holder.under_way = {holder.lane.target}, False
            return
        under = self._layout.under(report.pose.point, report.reach_m)
        holder.cells = under.cells() if report.still else holder.cells | under.cells()
        if report.armed and self._all_accounted_for(now) and not self._crowded(robot):
            self._grant(holder, under)  # a stop may have left it anywhere: first, to a centre

    def answer(self, robot: int, report: Report, now: float) -> Grant:
        """Even a report that was not believed is answered, since the next needs a token."""
        holder, token = self.holders[robot], self._tokens.issue(now)
        grant = Grant(report.token, self._layout.id, self._run, token, Reason.WAITING)
        if holder.report is not report:
            return grant
        if self._crowded(robot):
            return grant._replace(objection=Reason.NO_ROOM)
        objection = Reason.NONE if self._all_accounted_for(now) else Reason.WAITING
        return grant._replace(objection=objection, move=holder.move, lane=holder.lane)

    def request(self, robot: int, cell: Cell) -> bool:
        """Grant a standing robot the move to a cell beside it, if that is free."""
        holder = self.holders[robot]
        (row, column), blocked = holder.lane.target, self.blocked(robot)
        if not self.standing(robot) or abs(cell[0] - row) + abs(cell[1] - column) != 1:
            return False
        if cell not in self._free or cell in blocked or (row, column) in blocked:
            return False
        self._grant(holder, Lane((row, column), cell))
        return True

    def blocked(self, robot: int) -> set[Cell]:
        """The cells that the others hold."""
        own = self.holders[robot]
        return {cell for holder in self.holders if holder is not own for cell in holder.cells}

    def silent(self, robot: int, now: float) -> bool:
        return now - self.holders[robot].heard_s > self._timeout_s

    def in_service(self, robot: int, now: float) -> bool:
        return bool(self.holders[robot].move) and not self.silent(robot, now)

    def standing(self, robot: int) -> bool:
        """Whether it is armed, and has arrived in the target of its last move."""
        return bool(self.holders[robot].move) and not self.holders[robot].under_way

    def _is_news(self, holder: Holder, report: Report, now: float) -> bool:
        issued_s = self._tokens.issued_s(report.echo, now)
        if issued_s is None or report.run != self._run:
            return False
        if holder.report and holder.report.process == report.process:
            return report.token > holder.report.token
        # A process proves to be the later one by a token from after the other was last heard.
        return issued_s > holder.heard_s

    def _all_accounted_for(self, now: float) -> bool:
        """A report that is armed is armed for this run, or it would not have been believed."""
        return all(
            holder.taken_out
            or (
                holder.report
                and holder.report.located
                and (holder.report.armed or holder.report.still)
                and not self.silent(robot, now)
            )
            for robot, holder in enumerate(self.holders)
        )

    def _crowded(self, robot: int) -> bool:
        cells = self.holders[robot].cells
        return not (cells <= self._free and cells.isdisjoint(self.blocked(robot)))

    def _grant(self, holder: Holder, lane: Lane) -> None:
        self._moves += 1
        holder.move, holder.lane, holder.under_way = self._moves, lane, True
        holder.cells |= lane.cells()
