"""Builds a node's launch description, with an argument for each parameter of its executable."""

import difflib
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ament_index_python import get_package_prefix, get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

PACKAGE = "scene_labeler"
CONFIG_DIRECTORY = Path(get_package_share_directory(PACKAGE)) / "config"
# Fast DDS 3 reads the first variable, and Fast DDS 2 the second.
PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
# The arguments that ros2 launch itself reads.
BUILT_IN_ARGUMENTS = (
    "emulate_tty",
    "launch-prefix",
    "launch-prefix-filter",
    "ros_namespace",
    "sigkill_timeout",
    "sigterm_timeout",
)
CAMERA_ARGUMENTS = {
    "namespace": "Namespace of the node and its relative topics",
    "tf_namespace": "Namespace of tf and tf_static, such as /robot1, or . for the node's own",
    "dds_profile": "Fast DDS profile; by default the environment's, or else config/fastdds.xml",
}


def describe_camera_node(file_name: str, kind: str, has_depth: bool = True) -> LaunchDescription:
    return describe_node(file_name, kind, CAMERA_ARGUMENTS, get_camera_options, has_depth)


def describe_node(
    file_name: str,
    kind: str,
    extra_arguments: dict[str, str] | None = None,
    get_options: Callable[[dict[str, str]], dict[str, Any]] | None = None,
    has_depth: bool = True,
) -> LaunchDescription:
    """`get_options` maps the values of `extra_arguments` to keyword arguments of Node."""
    executable = f"{kind}_node"
    parameters = query_parameters(executable)
    if not has_depth:
        parameters = {
            name: text
            for name, text in parameters.items()
            if "depth" not in name and name != "max_skew"
        }
    arguments = {
        "config": "Comma-separated parameter files. Later files and other arguments override them",
        **(extra_arguments or {}),
        **parameters,
    }

    def create_node(context: LaunchContext) -> list[Node]:
        check_command_line(file_name, context.argv, arguments, parameters)
        values = context.launch_configurations
        overrides = {
            name: value
            for name, value in values.items()
            if is_parameter(name, parameters) and value
        }
        overrides["config"] = values["config"] or str(CONFIG_DIRECTORY / f"{kind}.yaml")
        if not has_depth:
            overrides["use_depth"] = "false"
        # The node converts the strings, and gives the launch prefix precedence over every file.
        prefixed = {
            f"launch.{name}": ParameterValue(value, value_type=str)
            for name, value in overrides.items()
        }
        node = Node(
            package=PACKAGE,
            executable=executable,
            name=executable,
            output="screen",
            parameters=[prefixed],
            **(get_options(values) if get_options else {}),
        )
        return [node]

    declarations = [
        DeclareLaunchArgument(name, default_value="", description=text)
        for name, text in arguments.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=create_node)])


def query_parameters(executable: str) -> dict[str, str]:
    """Returns the description of each of the node's parameters, by name."""
    program = Path(get_package_prefix(PACKAGE)) / "lib" / PACKAGE / PACKAGE
    return dict(json.loads(subprocess.check_output([program, "parameters", executable])))


def is_parameter(name: str, parameters: dict[str, str]) -> bool:
    """With several cameras, a name can have a camera's prefix, as in front.rotation."""
    return (name.rpartition(".")[2] if "cameras" in parameters else name) in parameters


def check_command_line(
    file_name: str, argv: list[str], arguments: dict[str, str], parameters: dict[str, str]
) -> None:
    """Refuses unknown arguments, unless they may be for a launch file that includes this one."""
    if not any(Path(word).name == file_name for word in sys.argv):
        return
    for name in (argument.partition(":=")[0] for argument in argv):
        if name not in (*arguments, *BUILT_IN_ARGUMENTS) and not is_parameter(name, parameters):
            (closest,) = difflib.get_close_matches(name, arguments, n=1, cutoff=0)
            raise ValueError(f"{file_name} has no argument '{name}': did you mean '{closest}'?")


def get_camera_options(values: dict[str, str]) -> dict[str, Any]:
    profiles = [values["dds_profile"], *map(os.environ.get, PROFILE_VARIABLES)]
    profile = next(filter(None, profiles), str(CONFIG_DIRECTORY / "fastdds.xml"))
    options: dict[str, Any] = {
        "namespace": values["namespace"],
        "additional_env": dict.fromkeys(PROFILE_VARIABLES, os.path.expanduser(profile)),
    }
    if tf_namespace := values["tf_namespace"]:
        prefix = "" if tf_namespace == "." else f"/{tf_namespace.strip('/')}/".replace("//", "/")
        options["remappings"] = [(f"/{topic}", prefix + topic) for topic in ("tf", "tf_static")]
    return options
