"""The environment variables that give Fast DDS our profiles."""

import os
from pathlib import Path

VARIABLE, VARIABLE_BEFORE_KILTED = "FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE"
SIMULATION = str(Path(__file__).with_name("simulation.xml"))
UDP = str(Path(__file__).with_name("udp.xml"))
KILTED_RCLPY = 9


def keep_off_shared_memory() -> None:
    """For a node that must not wait for others. Call it before the process makes its first node.

    A message sent through shared memory takes the reader's lock. If the process that holds that
    lock is frozen, `publish` blocks for a second or two.
    """
    from importlib.metadata import distributions

    # With discovery on LOCALHOST, ROS chooses the transports and ignores this.
    os.environ.setdefault("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4")
    # Then the profile still keeps two such nodes from blocking each other. The user's own wins.
    if all(os.getenv(name, "") in ("", SIMULATION) for name in (VARIABLE, VARIABLE_BEFORE_KILTED)):
        # Kilted still reads the old name, but warns of it.
        majors = (int(each.version.partition(".")[0]) for each in distributions(name="rclpy"))
        recent = next(majors, 0) >= KILTED_RCLPY
        os.environ[VARIABLE if recent else VARIABLE_BEFORE_KILTED] = UDP
