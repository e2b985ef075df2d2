"""The parameters of an agent that follows its own sensors."""

from pydantic import Field, model_validator

from icl_robot.settings.base import Settings
from icl_robot.settings.fleet import WorkSettings
from icl_robot.settings.nodes import AgentSettings, Rate
from icl_robot.settings.robots import MotionSettings, Topic
from icl_robot.settings.world import MapSource, Placement


class GoalSettings(Settings):
    """What a scenario's robot and its agent both take."""

    goal_topic: Topic = "goal_pose"
    """Where its goals arrive. RViz publishes to /goal_pose unless it is told otherwise."""
    progress_timeout_s: float = Field(60.0, gt=0)
    """A goal is given up once the robot has come no nearer to it for this long."""
    lookahead_m: float = Field(1.0, ge=0.1, le=20)
    """With a map: how far along the route the policy's waypoint lies."""


class SensorAgentSettings(GoalSettings, MotionSettings, AgentSettings):
    rate_hz: Rate = 0.0
    """Decisions per second. 0 is the rate in the policy file."""
    map: MapSource | None = None
    """The map to plan routes on. With none, the policy is given each goal itself."""
    work: WorkSettings | None = None
    """Stations and drop-offs. With these the robot chooses its own goals once it is armed."""
    mock_start: Placement | None = None
    """Where a mock base starts on the map. Its odometry is exact, so it needs no localiser."""
    await_recorder: bool = False
    """In a simulation: start no work until a recorder listens, so that its bag is whole."""

    @model_validator(mode="after")
    def _check_map(self) -> "SensorAgentSettings":
        if self.work and not self.map:
            raise ValueError("map is missing, and work needs it. Add it.")
        if self.mock_start and (self.physics or not self.rehearsal):
            raise ValueError("mock_start is for a mock base. Remove it.")
        return self
