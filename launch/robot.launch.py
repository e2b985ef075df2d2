"""One real robot's agent, drive and watchdog. It starts disarmed."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource


def generate_launch_description():
    nodes = PythonLaunchDescriptionSource(str(Path(__file__).with_name("scenario.launch.py")))
    return LaunchDescription(
        [
            DeclareLaunchArgument("scenario", description="Your copy of config/turtlebot3.yaml."),
            DeclareLaunchArgument("robot", description="This robot's name in the scenario."),
            IncludeLaunchDescription(nodes, launch_arguments=[("part", "robot")]),
        ]
    )
