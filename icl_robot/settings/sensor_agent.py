"""The parameters of an agent that follows its own sensors."""

from pydantic import Field

from icl_robot.settings.base import Settings
from icl_robot.settings.nodes import AgentSettings, Rate
from icl_robot.settings.robots import BodySettings, Topic


class GoalSettings(Settings):
    """What a scenario's robot and its agent both take."""

    goal_topic: Topic = "goal_pose"
    """Where its goals arrive. RViz publishes to /goal_pose unless it is told otherwise."""
    progress_timeout_s: float = Field(60.0, gt=0)
    """A goal is given up once the robot has come no nearer to it for this long."""


class SensorAgentSettings(GoalSettings, BodySettings, AgentSettings):
    rate_hz: Rate = 0.0
    """Decisions a second. 0 is the rate in the policy file."""
