"""What a person does to robots: arm them, stop them, and lift the stop."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import rclpy  # noqa: F401  (first, so that a missing ROS is named as such)
from std_msgs.msg import Bool, String

from icl_robot.errors import RunError, UserError, suggest
from icl_robot.ros import messages, motion
from icl_robot.ros.console.visitor import DISCOVERY_S, Visitor, visit
from icl_robot.ros.launching.claims import users_domain
from icl_robot.ros.launching.node_plan import absolute
from icl_robot.ros.messages import LATCHED, Outlet
from icl_robot.ros.motion import RECENT, Inlet
from icl_robot.runtime.protocol import FloorInfo
from icl_robot.runtime.robots.errand import Errand
from icl_robot.runtime.robots.protocol import Report, Verb
from icl_robot.runtime.robots.reasons import Reason

PATIENCE_S = 8.0

Tell = Callable[[str], None]


class Operator:
    """Each command tells of every robot, and raises RunError unless all have confirmed."""

    def __init__(self, visitor: Visitor):
        self._visitor, self._node = visitor, visitor.node
        self._reports: dict[str, Report] = {}
        self._outlets: dict[str, Outlet] = {}
        self._errands: dict[str, Errand] = {}

    def arm(self, names: Sequence[str], at_start: bool, tell: Tell) -> None:
        floors: list[String] = []
        self._node.create_subscription(String, "floor/info", floors.append, LATCHED)
        until_s = time.monotonic() + DISCOVERY_S

        def found_without_floor() -> bool:
            """With no floor to list the robots, only waiting shows that no more will answer."""
            self._discover()
            free = {name for name, report in self._reports.items() if not report.room}
            return bool(free) and (set(names) <= free if names else time.monotonic() > until_s)

        self._visitor.wait(lambda: floors or found_without_floor(), PATIENCE_S)
        free = [name for name, report in self._reports.items() if not report.room]
        if not floors and len(free) < len(self._reports) and not (names and set(names) <= {*free}):
            raise RunError(f"No floor answers {self._where()}. Start `icl-robot floor` first.")
        known = (
            [*messages.from_text(FloorInfo, floors[-1]).robots, *free] if floors else self._found()
        )
        chosen = self._chosen(names, known)
        if at_start:
            verb, on_grid = Verb.PLACE_BY_NAME if names else Verb.PLACE, sorted({*chosen} - {*free})
            self._order(verb, on_grid, "is taken to stand on its start cell", tell)
        self._order(Verb.ARM, chosen, "is armed", tell)

    def reset(self, names: Sequence[str], tell: Tell) -> None:
        patience_s = PATIENCE_S if names else DISCOVERY_S
        self._visitor.wait(lambda: names and set(names) <= set(self._discover()), patience_s)
        self._order(
            Verb.RESET,
            self._chosen(names, self._found()),
            "is free of its emergency stop, and disarmed",
            tell,
        )

    def stop(self, tell: Tell) -> None:
        """It goes on sending for as long as another robot might still be discovered."""
        publisher = self._node.create_publisher(Bool, motion.EMERGENCY_STOP, 10)
        self._node.create_timer(0.02, lambda: publisher.publish(Bool(data=True)))
        stopped: set[str] = set()

        def all_stopped() -> bool:
            for name in set(self._discover()) - stopped:
                if name in self._reports and self._reports[name].obstacle is Reason.EMERGENCY:
                    stopped.add(name)
                    tell(f"{name} has stopped.")
            return bool(stopped) and len(stopped) == len(self._outlets)

        until_s = time.monotonic() + DISCOVERY_S
        if not self._visitor.wait(lambda: all_stopped() and time.monotonic() > until_s, PATIENCE_S):
            unsure = ", ".join(name for name in self._found() if name not in stopped)
            raise RunError(f"{unsure} did not confirm the stop. Switch it off by hand.")

    def _order(self, verb: Verb, names: Sequence[str], outcome: str, tell: Tell) -> None:
        self._errands = errands = {name: Errand(verb) for name in names}
        for name in names:
            self._listen(name)

        def settled() -> bool:
            """Robots that wait for one that has refused would wait in vain."""
            refused = any(each.obeyed is False for each in errands.values())
            pending = [each.report for each in errands.values() if each.obeyed is None]
            return all(refused and report and report.obstacle for report in pending)

        self._visitor.wait(settled, PATIENCE_S)
        self._errands, failures = {}, []
        for name, errand in errands.items():
            if errand.obeyed:
                tell(f"{name} {outcome}.")
            else:
                failures.append(f"{name}: {errand.excuse}")
        if failures:
            doing = verb.name.partition("_")[0].lower()
            raise RunError("\n".join([f"Could not {doing} every robot.", *failures]))

    def _chosen(self, names: Sequence[str], known: Sequence[str]) -> Sequence[str]:
        for name in names:
            if name not in known:
                raise UserError(f"There is no robot {name!r}. {suggest(name, known)}")
        return names or known

    def _discover(self) -> list[str]:
        """The robots whose reports anyone publishes or, as the floor does, waits for."""
        here = self._node.get_namespace()
        for topic, _ in self._node.get_topic_names_and_types():
            above, _, name = topic.removesuffix(f"/{motion.REPORT}").rpartition("/")
            if topic.endswith(f"/{motion.REPORT}") and (above or "/") == here:
                self._listen(name)
        return list(self._outlets)

    def _found(self) -> list[str]:
        if not (names := self._discover()):
            raise RunError(
                f"No robot was found {self._where()}. Start `icl-robot robot` on it, and check "
                "--namespace and the network."
            )
        return names

    def _where(self) -> str:
        return f"in {self._node.get_namespace()} with ROS_DOMAIN_ID {users_domain()}"

    def _listen(self, name: str) -> None:
        if name not in self._outlets:
            self._outlets[name] = Outlet(self._node, f"{name}/{motion.ORDER}", RECENT)
            on_report = partial(self._on_report, name)
            Inlet(self._node, f"{name}/{motion.REPORT}", Report.unpack, on_report)

    def _on_report(self, name: str, report: Report, _: float) -> None:
        self._reports[name] = report
        if name in self._errands and (order := self._errands[name].on_report(report)):
            self._outlets[name].send(order)


@contextmanager
def operator(namespace: str | None) -> Iterator[Operator]:
    with visit("operator", absolute(namespace)) as visitor:
        yield Operator(visitor)
