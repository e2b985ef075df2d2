"""The topics that a bag of a run holds, by the end of their names."""

ARRAY = "std_msgs/msg/Float64MultiArray"
TEXT = "std_msgs/msg/String"
STATUSES = "diagnostic_msgs/msg/DiagnosticArray"
ODOMETRY = "nav_msgs/msg/Odometry"

OF_FLOOR = {"floor/info": TEXT, "floor/results": TEXT}
OF_ROBOT = {"observation": ARRAY, "action": ARRAY, "estimator": STATUSES, "policy": TEXT}
OF_BASE = {
    "grant": ARRAY,
    "drive/command": ARRAY,
    "watchdog/report": ARRAY,
    "odom": ODOMETRY,
    "mock/odom": ODOMETRY,
    "mock/truth": ODOMETRY,
}
"""Poses and velocities. Emergency stops and orders to arm are left out, since a sender that waits
for a subscriber could take the recorder for the watchdog. The watchdog's report has their effect.
"""
LATCHED = ("floor/info", "policy")
_READ = OF_FLOOR | OF_ROBOT | {"diagnostics": STATUSES}


def printable(text: str) -> str:
    """A name from a bag, with nothing in it that a terminal would obey or that XML forbids."""
    return "".join(each if each.isprintable() else "\N{REPLACEMENT CHARACTER}" for each in text)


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
