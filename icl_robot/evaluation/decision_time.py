"""Whether a robot's policy loads on this computer, and decides in time."""

from typing import Any

import numpy as np

from icl_robot.errors import UserError
from icl_robot.policy.file import Policy
from icl_robot.runtime.swapping.trial_load import decision_times_s
from icl_robot.settings.scenario import Robot

TIMED_S = 0.5


def time_policy(robot: Robot, findings: list[str]) -> dict[str, Any] | None:
    """Load the policy as the robot would, which runs its test vectors, and time a decision."""
    if robot.policy is None:
        return None
    try:
        policy = Policy.load(robot.policy, robot.providers)
    except UserError as error:
        findings.append(str(error))
        return None
    times_s = decision_times_s(policy, TIMED_S)
    median_ms, p99_ms = (1000 * np.percentile(times_s, [50, 99])).tolist()
    rate_hz = robot.rate_hz
    if policy.metadata.sensors and not (rate_hz and "rate_hz" in robot.model_fields_set):
        rate_hz = policy.metadata.sensors.rate_hz
    if p99_ms * rate_hz > 1000:
        findings.append(
            f"{policy.path} takes up to {p99_ms:.3g} ms, too long for {rate_hz:g} decisions "
            "a second. Lower rate_hz, or use a smaller network or another execution provider."
        )
    return {
        "policy": str(policy.path),
        "provider": robot.providers[0],
        "test_vectors": len(policy.metadata.test_vectors),
        "median_ms": median_ms,
        "p99_ms": p99_ms,
    }
