"""The topics that a bag of a run holds, by the end of their names."""

from collections.abc import Mapping

from icl_robot.runtime.sensor.protocol import (
    DECISION,
    GOAL_ECHO,
    INFO,
    RESULT,
    SHADOW_DECISION,
    WORK,
)

ARRAY = "std_msgs/msg/Float64MultiArray"
TEXT = "std_msgs/msg/String"
STATUSES = "diagnostic_msgs/msg/DiagnosticArray"
ODOMETRY = "nav_msgs/msg/Odometry"
SCAN = "sensor_msgs/msg/LaserScan"
POSE = "geometry_msgs/msg/PoseStamped"

OF_FLOOR = {"floor/info": TEXT, "floor/results": TEXT}
OF_ROBOT = {"observation": ARRAY, "action": ARRAY, "estimator": STATUSES, "policy": TEXT}
OF_SENSOR_AGENT = {
    INFO: TEXT,
    DECISION: ARRAY,
    RESULT: TEXT,
    GOAL_ECHO: POSE,
    SHADOW_DECISION: ARRAY,
    WORK: TEXT,
}
OF_SHADOW = {"shadow_policy": TEXT, "shadow_action": ARRAY}
OF_BASE = {
    "grant": ARRAY,
    "drive/command": ARRAY,
    "watchdog/report": ARRAY,
    "odom": ODOMETRY,
    "scan": SCAN,
    "amcl_pose": "geometry_msgs/msg/PoseWithCovarianceStamped",
    "mock/odom": ODOMETRY,
    "mock/scan": SCAN,
    "mock/truth": ODOMETRY,
}
"""Sensors and velocities. Emergency stops, orders to arm and `goal_pose` are left out, since a
sender that waits for a subscriber could take the recorder for the robot. `cmd_vel` is left out so
that playing a bag moves nothing. The watchdog's report and the agent's echo have their content.
"""
TF = ("tf", "tf_static")
LATCHED = ("floor/info", "policy", INFO)
POLICIES = "policies"
"""The folder in a bag that holds each policy that ran, as `<SHA-256>.onnx`."""
_READ = OF_FLOOR | OF_ROBOT | OF_SHADOW | {"diagnostics": STATUSES}


def printable(text: str) -> str:
    """A name from a bag, with nothing in it that a terminal would obey or that XML forbids."""
    return "".join(each if each.isprintable() else "\N{REPLACEMENT CHARACTER}" for each in text)


def list_topics(counts: Mapping[tuple[str, str], int]) -> list[str]:
    """Lines that say what a bag holds, from the number of messages by topic and type."""
    lines = sorted(printable(f"  {name} ({kind}): {n:,}") for (name, kind), n in counts.items())
    head = "Its topics, with their numbers of messages:" if lines else "It has no messages."
    return [head, *lines[:40], *[f"  and {len(lines) - 40:,} more"] * (len(lines) > 40)]


def classify(topic: str, message_type: str) -> tuple[str, str] | None:
    """The namespace and the rest of the name, for a topic that replay or report reads."""
    topic = printable(topic)
    namespace, outputs, name = topic.rpartition("/outputs/")
    if outputs and message_type == ARRAY and "/" not in name and name not in OF_ROBOT:
        return namespace.strip("/"), f"outputs/{name}"
    for ending, expected in _READ.items():
        if message_type == expected and f"/{topic}".endswith(f"/{ending}"):
            return topic.removesuffix(ending).strip("/"), ending
    return None
