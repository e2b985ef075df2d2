from pathlib import Path

from setuptools import find_packages, setup

NAME = "icl_robot"
# `colcon build --symlink-install` runs a link to this file, in a folder that has no README.
README = Path(__file__).resolve().with_name("README.md")
SHARED = [path for top in ("config", "launch", "models") for path in Path(top).rglob("*.*")]
# CI tests each minimum here but torch's: see .ci/oldest.txt and requirements-dev.txt.
WRAP = ["onnx>=1.16"]
MAPS = ["pillow>=10.2"]
NAVIGATION = ["numba>=0.68.1", *MAPS]
TRAIN = ["torch>=2.7", *WRAP, *NAVIGATION, "onnxscript>=0.7.2", "tensorboardX>=2.6.2.2"]
PLOTS = ["matplotlib>=3.7", *MAPS, "jinja2>=3"]
BAGS = ["rosbags>=0.11", "zstandard"]
PHYSICS = [
    "mujoco-core>=4.2; python_version >= '3.11'",
    "mujoco>=3.5; python_version < '3.11'",
    *MAPS,
]
PETTINGZOO = ["pettingzoo>=1.24"]

setup(
    name=NAME,
    version="0.1.0",
    description="Learned cooperative policies on robots, as asynchronous ROS 2 nodes",
    long_description=README.read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={"": ["py.typed", "*.jinja", "*.xml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        # Entry points would not do: pip puts them in bin/, where `ros2 run` does not look.
        (f"lib/{NAME}", sorted(map(str, Path("nodes").iterdir()))),
        *((f"share/{NAME}/{path.parent}", [str(path)]) for path in SHARED if path.suffix != ".pyc"),
    ],
    install_requires=[
        "click>=8.0",
        "mcap>=1.6",
        "numpy>=1.21.6",
        "onnxruntime>=1.16",
        "pydantic>=2.7",
        "pyyaml>=6",
        "rich>=11",
        "setproctitle>=1.2.2",
    ],
    extras_require={
        "train": TRAIN + PLOTS,
        "wrap": WRAP,
        "maps": MAPS,
        "navigation": NAVIGATION,
        "plots": PLOTS,
        "bags": BAGS + PLOTS,
        "pettingzoo": PETTINGZOO,
        "physics": PHYSICS,
        "ros": ["ros-rclpy[fastrtps]==9.1.2", "ros-common-interfaces==5.5.1"],
        "test": [
            "pytest",
            "pytest-timeout",
            "pytest-xdist",
            "hypothesis",
            "onnx",
            "psutil",
            "pyte",
        ],
    },
    entry_points={"console_scripts": ["icl-robot = icl_robot.cli.main:main"]},
)
