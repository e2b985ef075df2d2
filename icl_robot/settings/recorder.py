"""The parameters of the recorder."""

from pydantic import Field

from icl_robot.settings.base import Settings, UserPath
from icl_robot.settings.nodes import Name
from icl_robot.settings.robots import Topic


class RecorderSettings(Settings):
    out: UserPath
    """The bag's directory, which must be new or empty."""
    robots: tuple[Name, ...] = Field(min_length=1)
    """The namespace of each agent, below the recorder's."""
    outputs: dict[Name, tuple[Name, ...]] = Field(default_factory=dict)
    """For a robot, the further outputs of its policy, such as a belief."""
    topics: tuple[Topic, ...] = ()
    """Further topics of any type. One with no leading slash is in each robot's namespace."""
    scenario: str = ""
    """The scenario's name, for the bag's metadata."""
    follow: bool = False
    """Tell the floor how far the recording has come, so that a simulation can wait for it."""
