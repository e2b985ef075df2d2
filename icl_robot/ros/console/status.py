"""Collects each robot's state for `icl-robot status`. Stale messages are never shown."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import rclpy  # noqa: F401  (first, so that a missing ROS is named as such)
from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import BatteryState
from std_msgs.msg import Bool

from icl_robot.ros import motion
from icl_robot.ros.console.client_node import DISCOVERY_S, ClientNode, connect
from icl_robot.ros.console.operating import Operator
from icl_robot.ros.launching.node_plan import absolute
from icl_robot.ros.messages import NEWEST
from icl_robot.runtime.protocol import NEVER
from icl_robot.runtime.watchdog.reasons import Reason

AGENT, WATCHDOG, BATTERY = "agent/state", "watchdog/state", "battery_state"
FRESH_S = {motion.REPORT: 1.0, WATCHDOG: 1.0, AGENT: 2.5, BATTERY: 30.0}
"""A few times the period of each."""
ANSWER_S = DISCOVERY_S + 3
"""Time for discovery, and for a node to notice its new subscriber."""
BROADCAST_S = 1.0


class Fleet:
    """The named robots, or else every one that has been seen since this was made."""

    def __init__(self, client: ClientNode, names: Sequence[str]):
        self._client, self._node, self._operator = client, client.node, Operator(client)
        self._named, self._began_s = bool(names), time.monotonic()
        self._heard: dict[str, dict[str, tuple[Any, float]]] = {}
        self._parts: dict[str, set[str]] = {}
        """For each robot, the topics that it has been seen to publish."""
        self._stop_publishers = {"": self._node.create_publisher(Bool, motion.EMERGENCY_STOP, 10)}
        self._unconfirmed: set[str] = set()
        self._pressed_s = NEVER
        for name in names:
            self._add(name)
        self._node.create_timer(0.25, self._discover)
        self._node.create_timer(0.05, self._repeat_stop)

    def wait(self, condition: Callable[[], object], patience_s: float) -> None:
        self._client.wait(condition, patience_s)

    def await_answers(self) -> None:
        """Until every robot has answered and no other can still turn up, or ANSWER_S is over."""
        until_s = self._began_s + (0 if self._named else DISCOVERY_S)

        def complete() -> bool:
            parts = [(name, part) for name, parts in self._parts.items() for part in parts]
            found = bool(parts) and all(self._parts.values())
            return (
                found and all(self._newest(*each) for each in parts) and time.monotonic() > until_s
            )

        self.wait(complete, ANSWER_S)
        if not self._parts:
            self._operator.found()

    def stop_all(self) -> None:
        """The emergency stop goes out at once, and again to each robot until that has confirmed."""
        self._pressed_s, self._unconfirmed = time.monotonic(), set(self._parts)
        self._repeat_stop()

    def states(self) -> dict[str, dict[str, Any]]:
        return {name: self._state(name) for name in sorted(self._parts)}

    def _state(self, name: str) -> dict[str, Any]:
        parts, report = self._parts[name], self._report(name)
        agent, summary = _groups(self._newest(name, AGENT))
        state: dict[str, Any] = {"state": "unknown", "reason": None}
        if report:
            reason = report.hold if report.armed else report.arm_blocker or report.cause
            why = (reason.text if reason else "") if report.armed else report.advice
            state = {"state": report.state, "reason": reason.name if reason else None, "why": why}
            state |= {"teleop": report.teleop}
        elif parts == {AGENT} and agent:
            state = {"state": "no base", "reason": None, "why": ""}
        else:
            why = "It does not answer. Check that it runs, the network and ROS_DOMAIN_ID."
            return state | {"why": why, "answers": False}
        watchdog = _groups(self._newest(name, WATCHDOG))[0].get("inputs", {})
        ages_s = {key.removesuffix("_age_s"): age_s for key, age_s in watchdog.items()}
        state |= {"answers": bool(agent) or AGENT not in parts, "agent_says": summary}
        state |= agent.pop("agent", {}) | {"input_ages_s": ages_s | agent.pop("input_ages_s", {})}
        if battery := self._newest(name, BATTERY):
            # The message asks for 0 to 1, but a TurtleBot3 sends 0 to 100.
            charge = battery.percentage * (100 if battery.percentage <= 1 else 1)
            state |= {"battery_percent": _finite(charge), "battery_v": _finite(battery.voltage)}
        return state | {"details": agent}

    def _report(self, name: str) -> Any:
        age_s = time.monotonic() - self._operator.heard_s.get(name, NEVER)
        return self._operator.reports[name] if age_s < FRESH_S[motion.REPORT] else None

    def _newest(self, name: str, topic: str) -> Any:
        message, heard_s = self._heard[name].get(topic, (None, NEVER))
        return message if time.monotonic() - heard_s < FRESH_S[topic] else None

    def _discover(self) -> None:
        if not self._named:
            for name in {*self._operator.in_graph(motion.REPORT), *self._operator.in_graph(AGENT)}:
                self._add(name)
        for name, parts in self._parts.items():
            for topic in (AGENT, WATCHDOG):
                if self._node.count_publishers(self._node.resolve_topic_name(f"{name}/{topic}")):
                    parts.add(topic)
            # Its agent or the floor waits for a watchdog, so it should have one.
            if self._operator.is_expected(self._node.resolve_topic_name(f"{name}/{motion.REPORT}")):
                parts.add(WATCHDOG)

    def _add(self, name: str) -> None:
        if name in self._parts:
            return
        self._operator.listen(name)
        self._heard[name], self._parts[name] = {}, set()
        self._stop_publishers[name] = self._node.create_publisher(
            Bool, f"{name}/{motion.EMERGENCY_STOP}", 10
        )
        kinds = {AGENT: DiagnosticArray, WATCHDOG: DiagnosticArray, BATTERY: BatteryState}
        for topic, kind in kinds.items():
            self._node.create_subscription(
                kind, f"{name}/{topic}", partial(self._keep, name, topic), NEWEST
            )

    def _keep(self, name: str, topic: str, message: Any) -> None:
        self._heard[name][topic] = message, time.monotonic()

    def _repeat_stop(self) -> None:
        for name in list(self._unconfirmed):
            if (report := self._report(name)) and report.arm_blocker is Reason.EMERGENCY:
                self._unconfirmed.remove(name)
        everyone = [""] * (time.monotonic() - self._pressed_s < BROADCAST_S)
        for name in (*everyone, *self._unconfirmed):
            self._stop_publishers[name].publish(Bool(data=True))


def _groups(message: Any) -> tuple[dict[str, dict[str, Any]], str]:
    """The named values of a node's state, and its summary."""
    if not (message and message.status):
        return {}, ""
    groups = {
        status.name: {each.key: _value(each.key, each.value) for each in status.values}
        for status in message.status
    }
    return groups, message.status[0].message


def _value(key: str, text: str) -> Any:
    with suppress(ValueError):
        return text if key in ("policy", "goal", "frame") else _finite(float(text))
    return text


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


@contextmanager
def fleet(namespace: str | None, names: Sequence[str]) -> Iterator[Fleet]:
    with connect("status", absolute(namespace), until_exit=True) as client:
        yield Fleet(client, names)
