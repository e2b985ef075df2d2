"""The parameters of the agent, the floor and the monitor."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from icl_robot.settings.base import Seed, Settings, UserPath
from icl_robot.settings.choice import Choice

HEARTBEAT_HZ = 10.0


def default_name(agent: int) -> str:
    return f"robot_{agent}"


def is_ros_name(part: str) -> bool:
    """Whether ROS takes this between two slashes of a namespace or a topic."""
    return part.isascii() and part.isidentifier() and "__" not in part


def _check_name(name: str) -> str:
    if not (is_ros_name(name) and len(name) <= 64):
        raise ValueError(
            f"{name!r} is not a valid ROS name. Use up to 64 letters, digits and single "
            "underscores, and start with a letter."
        )
    return name


def check_robots(names: tuple[str, ...]) -> tuple[str, ...]:
    """Each name is a namespace beside the floor's own topics."""
    for name in names:
        if name == "floor":
            raise ValueError("'floor' is where the floor's own topics lie. Rename that robot.")
        if names.count(name) > 1:
            raise ValueError(f"{name!r} stands for two robots. Give each a name of its own.")
    return names


def _check_rate(rate_hz: float) -> float:
    if rate_hz and not 0.01 <= rate_hz <= 10_000:
        raise ValueError(
            f"{rate_hz:g} is not a valid rate. Give 0.01 to 10000 Hz, or 0 for no pacing."
        )
    return rate_hz


Name = Annotated[str, AfterValidator(_check_name)]
Rate = Annotated[float, AfterValidator(_check_rate)]
Providers = Annotated[tuple[str, ...], Field(min_length=1)]
CPU = ("CPUExecutionProvider",)
StateFolder = Annotated[UserPath, Field(validate_default=True)]
STATE_FOLDER = Path("~/.local/state/icl_robot")


class Draws(Settings):
    robot: int = Field(0, ge=0, lt=2**16)
    """This robot's index among the agents, which keeps its random draws apart from theirs."""
    seed: Seed = 0
    """With the robot, the episode and the step, it fixes every random draw."""


class AgentSettings(Draws):
    policy: str
    """A policy file, or the name of a shipped one."""
    rate_hz: Rate = 0.0
    """Decisions per second. 0 answers each observation as it arrives."""
    providers: Providers = CPU
    """onnxruntime's execution providers, in order of preference."""
    autostart: bool = True
    """Configure and activate at once, with no lifecycle manager."""
    remember: bool = True
    """Keep the estimator on disk, and start from it. A simulation never does."""
    state_folder: StateFolder = STATE_FOLDER
    """Where the estimator is kept, in a file named for the node's namespace."""


class FloorRules(Settings):
    """What a scenario and the floor node both take."""

    game: Choice
    """The game and its options."""
    episodes: int = Field(0, ge=0)
    """Exit after this many. 0 runs until stopped."""
    seed: Seed = 0
    """With the episode's number, it fixes the board."""
    pause_s: float = Field(0.0, ge=0, le=3600)
    """The pause between episodes."""
    move_timeout_s: float = Field(5.0, gt=0)
    """An episode times out when every robot that is due to move is this late."""
    tick_hz: Rate = 10.0
    """Steps per second of a game that only has a joint step. 0 is for unpaced robots in any game:
    the floor then waits briefly for moves in flight before it sends observations.
    """
    closures: dict[int, tuple[int, ...]] = Field(default_factory=dict)
    """For an episode's number, the goals that are closed from then on."""


class FloorSettings(FloorRules):
    robots: Annotated[tuple[Name, ...], AfterValidator(check_robots)] = ()
    """The namespace of each agent, below the floor's. By default robot_0, robot_1 and so on."""
    people: tuple[Name, ...] = ()
    """Agents played by a person. They have no move timeout."""
    followers: tuple[Name, ...] = ()
    """Monitors and recorders that a simulation waits for between episodes."""
    closed_goals: tuple[int, ...] = ()
    """Goals that pay nothing. It can be set while the floor runs."""
    heartbeat_timeout_s: float = Field(2.0, ge=10 / HEARTBEAT_HZ)
    """An agent that has been silent for this long is absent."""
    refresh_hz: float = Field(20.0, gt=0, le=1000)
    """The highest rate of new observations that are caused by other robots' moves."""
    repeat_s: float = Field(0.25, gt=0)
    """The interval at which an unanswered observation is resent."""
    scenario: str = ""
    """The scenario's name, for bags."""

    def names(self, agents: int) -> tuple[str, ...]:
        return self.robots or tuple(map(default_name, range(agents)))


class MonitorSettings(Settings):
    game: Choice
    """The floor's game, for a person's actions and briefing."""
    robots: tuple[Name, ...]
    """The namespace of each agent."""
    outputs: dict[str, dict[str, tuple[str, ...]]] = Field(default_factory=dict)
    """For a robot, the labels of each further output of its policy."""
    keyboard: Name | None = None
    """The robot that a person plays at this terminal."""
    live: bool = True
    """Draw the board, if standard output is a terminal."""
    terminal: bool = False
    """Draw it on the controlling terminal instead, as under `ros2 launch`, which pipes output."""
    json_summary: bool = False
    """Print one JSON object at the end, and nothing else."""
