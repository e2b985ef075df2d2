"""The floor alone, for real robots that each run robot.launch.py."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource


def generate_launch_description():
    nodes = PythonLaunchDescriptionSource(str(Path(__file__).with_name("scenario.launch.py")))
    scenario = DeclareLaunchArgument("scenario", description="The file that the robots have.")
    floor = IncludeLaunchDescription(nodes, launch_arguments=[("part", "floor")])
    return LaunchDescription([scenario, floor])
