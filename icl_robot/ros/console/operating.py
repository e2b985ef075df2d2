"""The operator's commands: arm, stop and reset."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import rclpy  # noqa: F401  (first, so that a missing ROS is named as such)
from std_msgs.msg import Bool, String

from icl_robot.errors import RunError, UserError, suggest
from icl_robot.ros import messages, motion
from icl_robot.ros.console.client_node import DISCOVERY_S, ClientNode, connect
from icl_robot.ros.launching.claims import users_domain
from icl_robot.ros.launching.node_plan import absolute
from icl_robot.ros.messages import LATCHED, ArrayPublisher
from icl_robot.ros.motion import RECENT, ArraySubscription
from icl_robot.runtime.protocol import FloorInfo
from icl_robot.runtime.watchdog.pending_order import PendingOrder
from icl_robot.runtime.watchdog.protocol import OrderType, Report
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.settings.nodes import is_ros_name

PATIENCE_S = 8.0
ROBOT_NODES = ("agent", "backstop", "drive", "floor", "watchdog")

Tell = Callable[[str], None]


class Operator:
    """Each command reports on every robot, and raises RunError unless all have confirmed."""

    def __init__(self, client: ClientNode):
        self._client, self._node = client, client.node
        self.reports: dict[str, Report] = {}
        self.heard_s: dict[str, float] = {}
        self._publishers: dict[str, ArrayPublisher] = {}
        self._pending: dict[str, PendingOrder] = {}

    def arm(self, names: Sequence[str], at_start: bool, tell: Tell) -> None:
        floors: list[String] = []
        self._node.create_subscription(String, "floor/info", floors.append, LATCHED)
        until_s = time.monotonic() + DISCOVERY_S

        def found_without_floor() -> bool:
            """With no floor to list the robots, only waiting shows that no more will answer."""
            self.discover()
            free = {name for name, report in self.reports.items() if not report.room}
            return bool(free) and (set(names) <= free if names else time.monotonic() > until_s)

        self._client.wait(lambda: floors or found_without_floor(), PATIENCE_S)
        free = [name for name, report in self.reports.items() if not report.room]
        if not floors and len(free) < len(self.reports) and not (names and set(names) <= {*free}):
            raise RunError(f"No floor answers {self._where()}. Start `icl-robot floor` first.")
        if floors:
            chosen = self._chosen(names, [*messages.from_text(FloorInfo, floors[-1]).robots, *free])
        else:
            chosen = names or self.found()
        if at_start:
            order_type, on_grid = (
                OrderType.PLACE_BY_NAME if names else OrderType.PLACE,
                sorted({*chosen} - {*free}),
            )
            self._order(order_type, on_grid, "is taken to stand on its start cell", tell)
        self._order(OrderType.ARM, chosen, "is armed", tell)

    def reset(self, names: Sequence[str], tell: Tell) -> None:
        if not names:
            self._client.wait(lambda: False, DISCOVERY_S)
        outcome = "is free of its emergency stop, and disarmed"
        self._order(OrderType.RESET, names or self.found(), outcome, tell)

    def stop(self, names: Sequence[str], tell: Tell) -> None:
        """With no names, it goes on sending for as long as another robot might be discovered."""
        for name in names:
            self.listen(name)
        topics = [f"{name}/{motion.EMERGENCY_STOP}" for name in names] or [motion.EMERGENCY_STOP]
        publishers = [self._node.create_publisher(Bool, topic, 10) for topic in topics]
        self._node.create_timer(
            0.02, lambda: [each.publish(Bool(data=True)) for each in publishers]
        )
        stopped: set[str] = set()

        def all_stopped() -> bool:
            meant = set(names or self.discover())
            for name in sorted(meant - stopped):
                if name in self.reports and self.reports[name].arm_blocker is Reason.EMERGENCY:
                    stopped.add(name)
                    tell(f"{name} has stopped.")
            return bool(meant) and meant == stopped

        until_s = time.monotonic() + (0 if names else DISCOVERY_S)
        if not self._client.wait(lambda: all_stopped() and time.monotonic() > until_s, PATIENCE_S):
            unsure = [name for name in names or self.found() if name not in stopped]
            raise RunError(
                f"{', '.join(unsure)} did not confirm the stop. Switch it off by hand."
                + self._others(unsure)
            )

    def _order(self, order_type: OrderType, names: Sequence[str], outcome: str, tell: Tell) -> None:
        self._pending = orders = {name: PendingOrder(order_type) for name in names}
        for name in names:
            self.listen(name)

        def settled() -> bool:
            """Robots that wait for one that has refused would wait in vain."""
            refused = order_type is OrderType.ARM and any(
                each.obeyed is False for each in orders.values()
            )
            pending = [each.report for each in orders.values() if each.obeyed is None]
            return all(refused and report and report.arm_blocker for report in pending)

        self._client.wait(settled, PATIENCE_S)
        self._pending, failures = {}, []
        for name, pending in orders.items():
            if pending.obeyed:
                tell(f"{name} {outcome}.")
            else:
                failures.append(f"{name}: {pending.failure_text}")
        if failures:
            doing = order_type.name.partition("_")[0].lower()
            text = "\n".join([f"Could not {doing} every robot.", *failures])
            raise RunError(text + self._others(names))

    def _others(self, names: Sequence[str]) -> str:
        """A hint for a name that no robot answers to."""
        known = {*self.reports} | {*self.in_graph(motion.REPORT)} - {*names}
        unknown = [name for name in names if name not in known]
        return f" {suggest(unknown[0], known)}" if unknown and known else ""

    def _chosen(self, names: Sequence[str], known: Sequence[str]) -> Sequence[str]:
        for name in names:
            if name not in known:
                raise UserError(f"There is no robot {name!r}. {suggest(name, known)}")
        return names or known

    def discover(self) -> list[str]:
        """The robots whose reports anyone publishes or, as the floor does, waits for."""
        for name in self.in_graph(motion.REPORT):
            self.listen(name)
        return list(self._publishers)

    def in_graph(self, ending: str) -> Iterator[str]:
        """The robots in this namespace that publish this topic, or that are expected to."""
        here = self._node.get_namespace()

        def exists(topic: str) -> bool:
            return bool(self._node.count_publishers(topic)) or self.is_expected(topic)

        for topic, _ in self._node.get_topic_names_and_types():
            above, _, name = topic.removesuffix(f"/{ending}").rpartition("/")
            if topic.endswith(f"/{ending}") and (above or "/") == here and exists(topic):
                yield name

    def is_expected(self, topic: str) -> bool:
        """Whether a floor or a robot's own node subscribes. A mere observer proves no robot."""
        subscribers = self._node.get_subscriptions_info_by_topic(topic)
        return any(each.node_name in ROBOT_NODES for each in subscribers)

    def found(self) -> list[str]:
        if not (names := self.discover()):
            raise RunError(
                f"No robot was found {self._where()}. Start `icl-robot robot` on it, and check "
                "--namespace and the network."
            )
        return names

    def _where(self) -> str:
        return f"in {self._node.get_namespace()} with ROS_DOMAIN_ID {users_domain()}"

    def listen(self, name: str) -> None:
        if name not in self._publishers:
            if not is_ros_name(name):
                raise UserError(f"{name!r} is not a valid robot name. Give one as in the scenario.")
            self._publishers[name] = ArrayPublisher(self._node, f"{name}/{motion.ORDER}", RECENT)
            on_report = partial(self._on_report, name)
            ArraySubscription(self._node, f"{name}/{motion.REPORT}", Report.unpack, on_report)

    def _on_report(self, name: str, report: Report, now: float) -> None:
        self.reports[name], self.heard_s[name] = report, now
        if name in self._pending and (order := self._pending[name].on_report(report)):
            self._publishers[name].send(order)


@contextmanager
def operator(namespace: str | None) -> Iterator[Operator]:
    with connect("operator", absolute(namespace), until_exit=True) as client:
        yield Operator(client)
