"""A robot helps at a juice bar; `keyboard:=true` makes you the human. See `--show-args`."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource


def generate_launch_description():
    nodes = PythonLaunchDescriptionSource(str(Path(__file__).with_name("scenario.launch.py")))
    scenario = DeclareLaunchArgument("scenario", default_value="juice_sim")
    return LaunchDescription([scenario, IncludeLaunchDescription(nodes)])
