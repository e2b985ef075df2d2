"""Keeps simulations on one machine apart.

A claim is a name in Linux's abstract socket namespace: any user can see that it is taken, and it
ends with the process that holds it, however that process ends. Nothing listens on it.
"""

import hashlib
import os
import secrets
import socket

from icl_robot.errors import RunError, UserError
from icl_robot.ros.fastdds import profiles
from icl_robot.ros.launching.node_plan import NodePlan

DOMAINS = range(32, 101)
"""Clear of the low numbers that labs and vendors give to robots, and of Linux's ephemeral ports."""
_DISCOVERY_SETTINGS = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS_SUPER_CLIENT",
    "ROS_LOCALHOST_ONLY",
    profiles.VARIABLE,
    profiles.VARIABLE_BEFORE_KILTED,
    "FASTDDS_ENVIRONMENT_FILE",
    "CYCLONEDDS_URI",
)


def _bind(family: int, address: str | tuple[str, int]) -> socket.socket | None:
    claim = socket.socket(family, socket.SOCK_DGRAM)
    try:
        claim.bind(address)
    except OSError:
        claim.close()
        return None
    return claim


def users_domain() -> int:
    text = os.environ.get("ROS_DOMAIN_ID", "").strip() or "0"
    if not (text.isdecimal() and int(text) <= 232):
        raise UserError(f"ROS_DOMAIN_ID is {text!r}. Set it to a number from 0 to 232.")
    return int(text)


def claim_floor(namespace: str, domain: int | None = None) -> socket.socket:
    domain = users_domain() if domain is None else domain
    digest = hashlib.sha256(namespace.encode()).hexdigest()  # a name holds only 107 bytes
    claim = _bind(socket.AF_UNIX, f"\0icl_robot floor {domain} {digest}")
    if claim is None:
        raise UserError(
            f"A floor is already running in {namespace} on ROS domain {domain}. Stop it, or give "
            "this one another namespace or ROS_DOMAIN_ID."
        )
    return claim


def check_floor_is_free(nodes: list[NodePlan], domain: int | None = None) -> None:
    """Before anything starts, so that no second set of agents joins a running floor."""
    for node in nodes:
        if node.name == "floor":
            claim_floor(node.namespace, domain).close()


def claim_domain() -> tuple[int, socket.socket]:
    """A ROS domain that is not the user's, and that nothing on this machine is using."""
    for domain in secrets.SystemRandom().sample(DOMAINS, len(DOMAINS)):
        if domain == users_domain():
            continue
        # The first DDS participant of a domain listens on this port.
        if probe := _bind(socket.AF_INET, ("127.0.0.1", 7410 + 250 * domain)):
            probe.close()
            if claim := _bind(socket.AF_UNIX, f"\0icl_robot domain {domain}"):
                return domain, claim
    raise RunError(f"All ROS domains from {DOMAINS[0]} to {DOMAINS[-1]} are in use here.")


def reach(domain: int) -> dict[str, str]:
    """The environment variables that confine ROS to `domain` on this machine."""
    kept = {"ROS_DOMAIN_ID": str(domain), "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    humble = os.environ.get("ROS_DISTRO") == "humble"  # it has no discovery range
    return kept | {"ROS_LOCALHOST_ONLY": "1"} if humble else kept


def isolated_environment(domain: int) -> dict[str, str]:
    """This process's environment, changed so that ROS reaches only `domain` on this machine."""
    kept = {name: value for name, value in os.environ.items() if name not in _DISCOVERY_SETTINGS}
    return kept | reach(domain) | {profiles.VARIABLE: profiles.SIMULATION}


def isolate(domain: int) -> None:
    """Give this process that environment, before it starts ROS."""
    environment = isolated_environment(domain)
    os.environ.clear()
    os.environ.update(environment)
