"""The parameters of the recorder."""

from pydantic import Field, model_validator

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
    max_mb: float | None = Field(None, ge=0.1)
    """The bag's size, at which the recording stops."""
    drop_oldest: bool = False
    """Keep to `max_mb` by deleting the bag's oldest files, and go on."""
    scenario: str = ""
    """The scenario's name, for the bag's metadata."""
    follow: bool = False
    """Tell the floor how far the recording has come, so that a simulation can wait for it."""

    @model_validator(mode="after")
    def _check_limit(self) -> "RecorderSettings":
        if self.drop_oldest and self.max_mb is None:
            raise ValueError("dropping the oldest files needs a size to keep to. Give one in MB.")
        return self

    @property
    def max_bytes(self) -> int | None:
        return None if self.max_mb is None else round(self.max_mb * 1e6)
