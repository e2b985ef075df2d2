"""The floor, watchdogs, drives and mock bases as plain objects, on a clock of the test's own."""

import heapq
import random
from itertools import count

from icl_robot.games.catalogue import make_game
from icl_robot.runtime.geometry import GridFrame
from icl_robot.runtime.grid.drive import Drive
from icl_robot.runtime.grid.floor import OutgoingObservation
from icl_robot.runtime.grid.robot_floor import RobotFloor
from icl_robot.runtime.protocol import ACKNOWLEDGE, Action, Status
from icl_robot.runtime.watchdog.protocol import ZERO, Order, OrderType
from icl_robot.runtime.watchdog.watchdog import Watchdog
from icl_robot.settings.robots import CONTROL_HZ, Base, RobotFloorSettings, Room, WatchdogSettings
from icl_robot.simulation.mock_base import MockBase

ROOM = Room(cell_m=0.55, origin_m=(1.0, -2.0), heading_deg=30)
EXACT = dict.fromkeys(("placement_m", "placement_deg", "distance_drift", "turn_drift"), 0)
BURGER = Base(radius_m=0.11, odometry_range_m=1e6, scan_pose=(-0.032, 0, 0), **EXACT)
"""As on a mock base, whose odometry does not drift."""
SMALL_COIN = {"name": "coin", "rows": 2, "columns": 3, "coins_per_colour": 1, "moves": 4}


class Body:
    reported_s = -1.0

    def __init__(self, settings, seed):
        self.settings, self.report = settings, None
        self.watchdog, self.drive = Watchdog(settings), Drive(settings)
        self.base = MockBase(settings.base, seed)
        self.layout = GridFrame(settings.room, settings.rehearsal)

    @property
    def point(self):
        """The truth, in the room."""
        return self.layout.pose(self.settings.start).then(self.base.pose).point

    @property
    def cells(self):
        return self.layout.under(self.point, self.settings.base.radius_m).cells()


class World:
    """`delays(kind, robot)` gives the delay of each copy of a message that arrives."""

    def __init__(self, game=SMALL_COIN, starts=((0, 0), (1, 1)), base=BURGER, room=ROOM, seed=0):
        self.now, self.random, self.results = 0.0, random.Random(seed), []
        self.settings = RobotFloorSettings(game=game, room=room, seed=seed)
        self.new_floor()
        self.bodies = [
            Body(WatchdogSettings(room=room, base=base, start={"cell": cell}), seed + robot)
            for robot, cell in enumerate(starts)
        ]
        self.delays = lambda kind, robot: [0]
        self.choose = lambda robot: self.random.randrange(len(self.floor.game.roles[robot].actions))
        self._post, self._order = [], count()

    def new_floor(self):
        self.floor = RobotFloor(make_game(self.settings.game), self.settings)

    def cut(self, *kinds, robot=0):
        self.delays = lambda kind, to: [] if kind in kinds and to == robot else [0]

    def order(self, order_type, robots=None):
        for robot, body in enumerate(self.bodies):
            if robots is None or robot in robots:
                body.watchdog.on_order(
                    Order(body.report.token, body.report.run, order_type), self.now
                )
        self.run(0.1)

    def start(self):
        self.run(1.5)
        self.order(OrderType.PLACE)
        self.order(OrderType.ARM)
        assert all(body.watchdog.armed for body in self.bodies)
        return self

    def run(self, seconds):
        for _ in range(round(seconds * CONTROL_HZ)):
            self.step()

    def until(self, condition, patience_s=300):
        """Returns how long it took."""
        began_s = self.now
        while not condition():
            assert self.now - began_s < patience_s, [body.report for body in self.bodies]
            self.step()
        return self.now - began_s

    def step(self):
        self.now = now = self.now + 1 / CONTROL_HZ
        for robot, body in enumerate(self.bodies):
            if reading := body.base.advance(now):
                self._send("pose", robot, reading)
            if scan := body.base.scan(now):
                self._send("scan", robot, scan)
            if body.watchdog and now - body.reported_s > body.watchdog.period_s - 1e-9:
                body.report, body.reported_s = body.watchdog.tick(now), now
                self._send("local report", robot, body.report)
                self._send("report", robot, body.report)
            self.floor.hear(robot, now)
        while self._post and self._post[0][0] <= now:
            self._deliver(*heapq.heappop(self._post)[2:])
        for body in self.bodies:
            if body.watchdog:
                body.base.command = body.watchdog.velocity
            elif now - body.reported_s > body.settings.base.timeout_s:
                body.base.command = ZERO
        self._play(self.floor.tick(now))

    def _send(self, kind, robot, content):
        for delay_s in self.delays(kind, robot):
            outgoing = self.now + delay_s, next(self._order), kind, robot, content
            heapq.heappush(self._post, outgoing)

    def _deliver(self, kind, robot, content):
        body, now = self.bodies[robot], self.now
        if kind == "report":
            self._send("grant", robot, self.floor.on_report(robot, content, now))
        elif kind == "local report":
            if command := body.drive.on_report(content, now):
                self._send("command", robot, command)
        elif dog := body.watchdog:
            take = {"pose": dog.on_reading, "grant": dog.on_grant, "command": dog.on_command}
            take["scan"] = dog.on_scan
            take[kind](content, now)

    def _play(self, outgoing):
        for item in outgoing:
            if not isinstance(item, OutgoingObservation):
                self.results.append(item)
            elif (told := item.observation).status is not Status.WAIT:
                action = ACKNOWLEDGE if told.status.final else self.choose(item.robot)
                if action is not None:
                    self._play(self.floor.act(item.robot, Action(*told[1:5], 0, action), self.now))
