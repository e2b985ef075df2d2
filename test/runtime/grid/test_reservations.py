"""Three robots fight over six cells while the network loses, repeats, delays and reorders."""

import random
from collections import Counter
from itertools import combinations

from icl_robot.runtime.geometry import GridFrame, Pose
from icl_robot.runtime.grid.reservations import Reservations
from icl_robot.runtime.watchdog.locator import Reading
from icl_robot.runtime.watchdog.protocol import ZERO, Command, Velocity
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.runtime.watchdog.watchdog import Watchdog
from icl_robot.settings.robots import Base, Room, WatchdogSettings

ROOM = Room(cell_m=10)
BASE = Base(
    radius_m=0.2, speed_m_s=1, acceleration_m_s2=100, timeout_s=2, pose_error_m=1.3, lidar=False
)
LAYOUT = GridFrame(ROOM, rehearsal=True)
FREE = {(row, column) for row in range(2) for column in range(3)}
STARTS = [
    WatchdogSettings(room=ROOM, base=BASE, start={"cell": cell}, rehearsal=True)
    for cell in ((0, 0), (1, 1), (0, 2))
]
STRIDE_M = 2.5


class Robot:
    """A real watchdog that arms itself whenever it may, on a body that strides."""

    def __init__(self, settings):
        self.settings, self.watchdog = settings, Watchdog(settings)
        self.point = self.start = LAYOUT.centre(settings.start.cell)

    def tick(self, now):
        self.watchdog.on_reading(Reading(Pose(self.point - self.start, 0), now), now)
        self.report = report = self.watchdog.tick(now)
        way = LAYOUT.centre(report.lane.target) - self.point
        finished = report.move * (abs(way) < 1e-6)
        creep = Velocity(0.01, 0)  # too slow to be compared with the strides
        self.watchdog.on_command(Command(report.token, 1, finished, creep), now)
        if self.watchdog.velocity != ZERO:
            self.point += way * min(STRIDE_M / abs(way), 1)
        return report

    def claims(self):
        """Where it is, and where it believes that it may go."""
        cells = LAYOUT.under(self.point, BASE.radius_m).cells()
        return cells | self.report.lane.cells() if self.report.move else cells


def play(rng, counts):
    robots, post, now = list(map(Robot, STARTS)), [], 0.0
    floor = Reservations(LAYOUT, FREE, 3, run=rng.getrandbits(40), timeout_s=4)

    def send(*packet):
        for _ in range(rng.choices([0, 1, 2], [1, 8, 2])[0]):
            delay_s = rng.choices([0, rng.uniform(0, 1), rng.uniform(0, 8)], [7, 2, 1])[0]
            post.append((now + delay_s, *packet))

    while True:
        now += rng.uniform(0.1, 0.6)
        for index, robot in enumerate(robots):
            if (chance := rng.random()) < 0.01:
                robot.watchdog = Watchdog(robot.settings)
            elif chance < 0.04:
                robot.watchdog.stop(Reason.STRAYED)
            send(True, index, robot.tick(now))
        if rng.random() < 0.004:
            floor = Reservations(LAYOUT, FREE, 3, run=rng.getrandbits(40), timeout_s=4)
        while due := [packet for packet in post if packet[0] <= now]:
            post.remove(packet := rng.choice(due))
            _, is_report, index, content = packet
            if is_report:
                floor.hear(index, content, now)
                for cell in rng.sample(sorted(FREE), 3):
                    if floor.request(index, cell):
                        counts["granted"] += 1
                        assert sum(cell in reservation.cells for reservation in floor.by_robot) == 1
                send(False, index, floor.answer(index, content, now))
            else:
                robots[index].watchdog.on_grant(content, now)
        for one, other in combinations(robots, 2):
            assert one.claims().isdisjoint(other.claims())
        for robot, reservation in zip(robots, floor.by_robot, strict=True):
            assert not reservation.cells or robot.claims() <= reservation.cells
            counts["stopped between cells"] += len(robot.claims()) > 1 and not robot.report.armed
        yield


def test_no_cell_is_granted_twice_in_thousands_of_interleavings():
    counts = Counter()
    for seed in range(2000):
        for _ in zip(
            range(100 if seed % 10 == 0 else 20), play(random.Random(seed), counts), strict=False
        ):
            pass
    assert min(counts["granted"], counts["stopped between cells"]) > 1000
