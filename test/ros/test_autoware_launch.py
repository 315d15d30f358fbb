"""autoware_fusion.launch.xml, with a mock of Autoware's package."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

LAUNCH_FILE = Path(__file__).parents[2] / "config/consumers/autoware_fusion.launch.xml"
PACKAGE = "autoware_image_projection_based_fusion"

# Like Autoware's: it reads only the key /**, indexes four lists by camera id, and sets the topics.
MOCK_LAUNCH_FILE = """
import os, sys, yaml
from launch import LaunchDescription
from launch.actions import OpaqueFunction
from launch_ros.actions import Node

def create_nodes(context):
    arguments, parameters = context.launch_configurations, {}
    for argument in ("sync_param_path", "segmentation_pointcloud_fusion_param_path"):
        parameters |= yaml.safe_load(open(arguments[argument]))["/**"]["ros__parameters"]
    (camera_id,) = yaml.safe_load(arguments["fusion_camera_ids"])
    assert all(camera_id < len(values) for values in [
        parameters["rois_timestamp_offsets"],
        parameters["approximate_camera_projection"],
        parameters["point_project_to_unrectified_image"],
        parameters["matching_strategy"]["rois_timestamp_noise_window"],
    ])
    parameters["input/rois0"] = f"/perception/object_recognition/detection/mask{camera_id}"
    parameters["input/camera_info0"] = f"/sensing/camera/camera{camera_id}/camera_info"
    return [Node(
        executable=sys.executable,
        arguments=[os.environ["MOCK_NODE"]],
        name="segmentation_pointcloud_fusion",
        namespace="perception/filter",
        parameters=[parameters],
        output="screen",
    )]

def generate_launch_description():
    return LaunchDescription([OpaqueFunction(function=create_nodes)])
"""

# Writes its parameters, with the topic names resolved, and exits.
MOCK_NODE = """
import json, pathlib, rclpy
rclpy.init()
node = rclpy.create_node("mock", automatically_declare_parameters_from_overrides=True)
values = {name: parameter.value for name, parameter in node.get_parameters_by_prefix("").items()}
for name in ("input/rois0", "input/camera_info0"):
    values[name] = node.resolve_topic_name(values[name])
pathlib.Path(__file__).with_suffix(".json").write_text(json.dumps(values, default=list))
"""

# These have no default, so the fusion node exits if one is missing or has another type.
REQUIRED_PARAMETERS = {
    float: [
        "approximation_grid_cell_height",
        "approximation_grid_cell_width",
        "filter_distance_threshold",
        "matching_strategy.threshold",
        "msg3d_timeout_sec",
        "rois_timeout_sec",
        "rosbag_length",
        *(f"filter_scope_{limit}_{axis}" for limit in ("min", "max") for axis in "xyz"),
    ],
    bool: [
        "collector_debug_mode",
        "debug_mode",
        "is_publish_debug_mask",
        "publish_previous_but_late_output_msg",
        "publish_processing_time_detail",
    ],
    str: ["matching_strategy.type"],
}


@pytest.mark.skipif(not shutil.which("ros2"), reason="ros2 is not installed")
@pytest.mark.parametrize("namespace", [None, "/vehicle/front/semantic"])
def test_fusion_node_gets_the_mask_topics_and_every_parameter(tmp_path, namespace):
    for path, text in {
        f"share/ament_index/resource_index/packages/{PACKAGE}": "",
        f"share/{PACKAGE}/launch/segmentation_pointcloud_fusion.launch.py": MOCK_LAUNCH_FILE,
        "node.py": MOCK_NODE,
    }.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    env = os.environ | {
        "AMENT_PREFIX_PATH": f"{tmp_path}:{os.environ['AMENT_PREFIX_PATH']}",
        "MOCK_NODE": str(tmp_path / "node.py"),
    }
    command = ["ros2", "launch", LAUNCH_FILE]
    command += [f"semantic_namespace:={namespace}"] if namespace else []
    subprocess.run(command, env=env, check=True, timeout=120, stdout=sys.stderr)

    values = json.loads((tmp_path / "node.json").read_text())
    assert values["input/rois0"] == f"{namespace or '/semantic'}/autoware_mask"
    assert values["input/camera_info0"] == f"{namespace or '/semantic'}/camera_info"
    for expected_type, names in REQUIRED_PARAMETERS.items():
        assert {name: type(values[name]) for name in names} == dict.fromkeys(names, expected_type)
    assert repr(values["rois_timestamp_offsets"]) == "[0.0]"
    assert values["point_project_to_unrectified_image"] == [True]
    prefix = "filter_semantic_label_target."
    targets = {key.removeprefix(prefix): values[key] for key in values if key.startswith(prefix)}
    assert len(targets) == 16
    assert {name for name in targets if targets[name]} == {"ROAD", "VEGETATION"}
