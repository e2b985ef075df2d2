"""Watches simulated robots: hands out goals, compares belief with truth, and ends the run."""

import math
from collections import Counter, defaultdict, deque

from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.sensor.protocol import GoalResult, WorkState
from icl_robot.runtime.watchdog.protocol import Report
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.settings.world import Placement, Point, SimulatedRobot, SupervisorSettings
from icl_robot.simulation.obstacles import to_pose
from icl_robot.simulation.results import Contact, RobotSummary, Summary, TripResult

FOR_GOOD = (Reason.UNPLACED, Reason.RANGE_SPENT, Reason.NO_ROOM)
"""Only a person's hands fix these."""
FOR_GOOD_S, PATIENCE_S = 3.0, 30.0
"""How long a robot may be kept from arming for one of those, and for any other reason."""
RESEND_S = 3.0


class Watched:
    """One robot."""

    def __init__(self, robot: SimulatedRobot, settings: SupervisorSettings):
        self.name, self.base, start = robot.name, robot.base, to_pose(robot.start)
        self.by_odometry = robot.base.pose == "odometry" and not settings.grid
        """Whether it knows only its odometry's frame."""
        self._truth_frame = Pose(0, 0) if settings.physics else start
        # Off a grid a watchdog has no use for AMCL, and reports its odometry.
        self._belief_frame = Pose(0, 0) if settings.grid or robot.base.pose == "mocap" else start
        self._works = settings.work
        self.true: Pose | None = None
        self.report: Report | None = None
        self.kept_since_s = 0.0
        """When its reason not to arm last changed."""
        self.agent_run: int | None = None
        self.goal: Point | None = None
        self.resend_s = math.inf
        self._believed: Pose | None = None
        self._trail: deque[tuple[float, complex]] = deque()
        self._worst_m = self._driven_m = self._reported_s = 0.0
        self._held_s: dict[str, float] = defaultdict(float)
        self._stops = Counter[str]()

    def on_truth(self, pose: Pose, now: float) -> None:
        pose = self._truth_frame.then(pose)
        self._driven_m += abs(pose.point - self.true.point) if self.true else 0
        self.true = pose
        self._trail.append((now, pose.point))
        while now - self._trail[0][0] > self.base.reaction_s:
            self._trail.popleft()

    def on_report(self, report: Report, now: float) -> None:
        last, self.report = self.report, report
        if not last or last.arm_blocker != report.arm_blocker:
            self.kept_since_s = now
        if last and last.hold:
            self._held_s[last.hold.name] += now - self._reported_s
        if last and last.armed and (last.process, last.epoch) != (report.process, report.epoch):
            self._stops[report.cause.name] += report.cause is not Reason.EXITED
        self._reported_s = now
        if report.located and not self._works:
            self._compare(self._belief_frame.then(report.pose), now)

    def on_work(self, state: WorkState, now: float) -> None:
        """A working robot steers by its pose on the map, which its watchdog does not know."""
        if state.pose and not state.idle:
            self._compare(Pose(complex(*state.pose[:2]), state.pose[2]), now)

    def _compare(self, believed: Pose, now: float) -> None:
        if self.report and self._trail and now - self._trail[-1][0] < self.base.delay_s:
            self._believed = believed
            # A pose is allowed to be late, so it is compared with where the robot has just been.
            error_m = min(abs(believed.point - point) for _, point in self._trail)
            self._worst_m = max(self._worst_m, error_m * self.report.armed)

    def summary(self) -> RobotSummary:
        return RobotSummary(
            true_pose=_placement(self.true),
            believed_pose=_placement(self._believed),
            worst_error_m=round(self._worst_m, 3),
            driven_m=round(self._driven_m, 2),
            held_s={name: round(seconds, 1) for name, seconds in self._held_s.items()},
            stops=+self._stops,
        )


class Supervisor:
    def __init__(self, settings: SupervisorSettings):
        self._settings = settings
        self.robots = [Watched(robot, settings) for robot in settings.robots]
        self.trips: list[TripResult] = []
        self.contacts: list[Contact] = []
        self._goals = deque(settings.world.goals_m)
        self._needs_person: str | None = None

    @property
    def finished(self) -> bool:
        return 0 < self._settings.episodes <= len(self.trips)

    def on_agent(self, robot: Watched, run: int) -> None:
        """An agent that has started again has forgotten its goal."""
        if robot.goal and run != robot.agent_run:
            robot.resend_s = 0.0
        robot.agent_run = run

    def goal_for(self, robot: Watched, now: float) -> tuple[Pose, str] | None:
        """The goal to send now, with its frame. It is sent again until the agent has echoed it."""
        report, episodes = robot.report, self._settings.episodes
        if not (robot.agent_run is not None and robot.true and report and report.armed):
            return None
        taken = [each.goal for each in self.robots if each.goal]
        if not robot.goal and not 0 < episodes <= len(self.trips) + len(taken):
            for _ in range(len(self._goals)):
                self._goals.rotate(-1)
                if self._goals[-1] not in taken:
                    robot.goal, robot.resend_s = self._goals[-1], now
                    break
        if not robot.goal or now < robot.resend_s or not report.located:
            return None
        robot.resend_s, goal = now + RESEND_S, Pose(complex(*robot.goal), 0)
        if robot.by_odometry:  # as a person would, who clicks on what the robot's scan shows
            return report.pose.then(robot.true.inverse()).then(goal), "odom"
        return goal, self._settings.frame

    def on_result(self, robot: Watched, result: GoalResult) -> TripResult | None:
        if self.finished:
            return None
        goal, robot.goal = robot.goal, None
        left_m = round(abs(complex(*goal) - robot.true.point), 3) if goal and robot.true else None
        facts = result.model_dump(include={"outcome", "reason", "duration_s", "path_m"})
        self.trips.append(
            TripResult(robot=robot.name, goal_m=goal, true_remaining_m=left_m, **facts)
        )
        return self.trips[-1]

    def needs_person(self, now: float) -> str | None:
        """Why the run cannot go on. An emergency stop shows that a person is there."""
        patience_s = PATIENCE_S if self._settings.episodes else math.inf
        for robot in self.robots:
            report = robot.report
            if not report or report.arm_blocker in (Reason.NONE, Reason.EMERGENCY, Reason.WAITING):
                continue
            if now - robot.kept_since_s > (
                FOR_GOOD_S if report.arm_blocker in FOR_GOOD else patience_s
            ):
                self._needs_person = (
                    f"The simulation ended, since a real {robot.name} would now need a person. "
                    f"{report.advice}"
                )
        return self._needs_person

    def summary(self) -> Summary:
        return Summary(
            episodes=len(self.trips),
            reached=sum(trip.outcome == "reached" for trip in self.trips),
            goals=self.trips,
            contacts=self.contacts if self._settings.physics else None,
            robots={robot.name: robot.summary() for robot in self.robots},
            needs_person=self._needs_person,
        )


def _placement(pose: Pose | None) -> Placement | None:
    if pose is None:
        return None
    point, heading_rad = pose
    return round(point.real, 3), round(point.imag, 3), round(math.degrees(heading_rad), 1)
