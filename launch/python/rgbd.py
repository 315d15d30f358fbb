"""The launch description of rgbd.launch.xml."""

from pathlib import Path
from runpy import run_path
from typing import Any


def generate_launch_description() -> Any:
    module = run_path(str(Path(__file__).with_name("description.py")))
    return module["describe_camera_node"]("rgbd.launch.xml", "rgbd")
