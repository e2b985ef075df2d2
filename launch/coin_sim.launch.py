"""Two ICL-trained robots play the Coin Game. `--show-args` lists the arguments."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource


def generate_launch_description():
    nodes = PythonLaunchDescriptionSource(str(Path(__file__).with_name("scenario.launch.py")))
    scenario = DeclareLaunchArgument("scenario", default_value="coin_sim")
    return LaunchDescription([scenario, IncludeLaunchDescription(nodes)])
