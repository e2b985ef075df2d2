"""The recorder's entry in a list of nodes. Nothing here imports rclpy."""

from pathlib import Path

from icl_robot.errors import UserError, missing_module
from icl_robot.ros.launching.node_plan import NodePlan, parameters
from icl_robot.settings.recorder import RecorderSettings


def recorder_node(
    out: Path,
    namespace: str,
    robots: list[str],
    outputs: dict[str, list[str]],
    scenario: str,
    follow: bool,
) -> NodePlan:
    """It is never respawned, since it would find its own bag in the way."""
    try:
        from icl_robot.recording.bag.writer import check_unused
    except ModuleNotFoundError as error:
        raise UserError(missing_module(error)) from None
    settings = RecorderSettings(
        out=out, robots=robots, outputs=outputs, scenario=scenario, follow=follow
    )
    check_unused(settings.out)
    return NodePlan("recorder_node", "recorder", namespace, parameters(settings))
