"""Drivability with custom classes and for sidewalk robots, live and from a bag."""

import json
import re
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import ros_client as ros
import routes
from PIL import Image

ROOT = Path(__file__).parents[2]
NAV2_ARGUMENTS = ["--params-file", str(ROOT / "config/consumers/nav2.yaml")]
STAMP = 5 * 10**9


@pytest.fixture(scope="module")
def custom_model(tmp_path_factory):
    """`indoor`, with the floor's classes renamed."""
    data = (ROOT / "models/indoor.safetensors").read_bytes()
    header_end = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:header_end])
    metadata = header["__metadata__"]
    for old_name, new_name in {"floor": "concrete", "floor mat": "ramp"}.items():
        metadata["scene_labeler"] = metadata["scene_labeler"].replace(
            f'"{old_name}"', f'"{new_name}"'
        )
    encoded = json.dumps(header).encode()
    encoded += b" " * (-len(encoded) % 8)
    path = tmp_path_factory.mktemp("model") / "custom.safetensors"
    path.write_bytes(len(encoded).to_bytes(8, "little") + encoded + data[header_end:])
    return path


def compute_iou(mask_a, mask_b):
    return (mask_a & mask_b).sum() / (mask_a | mask_b).sum()


def segment_live(directory, frame, parameters, executable):
    """Returns each pixel's group name, from a node that is configured by nav2.yaml."""
    messages, parameters = frame.serialise(STAMP), {"max_age": 0, **parameters}
    with (
        ros.run_node(directory / "log", parameters, None, NAV2_ARGUMENTS, executable) as node,
        closing(ros.Client(inputs=messages)) as client,
    ):
        names = np.array([entry.class_name for entry in client.wait_until_ready(node).class_map])
        client.publish(messages)
        return names[ros.to_array(client.receive(ros.MASK, STAMP, process=node))]


def run_label(directory, bag, parameters):
    command = ["scene_labeler", "label", bag, "--png", directory / "masks"]
    command += routes.to_cli_options(parameters)
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)


def segment_bag(directory, bag, parameters):
    """Returns each pixel's group name in the bag's first frame."""
    run_label(directory, bag, parameters).check_returncode()
    classes = json.loads((directory / "masks/classes.json").read_text())
    mask = np.asarray(Image.open(min(directory.glob("masks/mask/*.png"))))
    return np.array([entry["name"] for entry in classes])[mask]


def test_preset_without_a_drivable_class_is_an_error(tmp_path, room, custom_model):
    with ros.run_node(tmp_path / "log", {"model": custom_model}, None, NAV2_ARGUMENTS) as node:
        assert node.popen.wait(120) != 0
    parameters = {"model": custom_model, "regroup": "drivable"}
    labelling = run_label(tmp_path, room.bag, parameters)
    status, report = routes.run_doctor(str(room.bag), *routes.to_cli_options(parameters))
    assert labelling.returncode != 0 and status == 1
    for text in (node.log_path.read_text(), labelling.stderr, report):
        assert "in the group 'drivable'" in text and "concrete" in text


def test_documented_file_makes_custom_classes_drivable(tmp_path, room, custom_model):
    page = (ROOT / "docs/consumers.md").read_text().partition("### Your own classes")[2]
    path = tmp_path / "my_drivable.yaml"
    path.write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    parameters = {"model": custom_model, "regroup": path}
    is_floor = np.isin(room.ground_truth, ["floor", "floor mat"])
    for groups in (
        segment_live(tmp_path, room.frame, parameters, "rgbd_node"),
        segment_bag(tmp_path, room.bag, parameters),
    ):
        assert compute_iou(groups == "drivable", is_floor) > 0.9
        assert (groups[~is_floor] == "obstacle").mean() > 0.8

    status, report = routes.run_doctor(str(room.bag), *routes.to_cli_options(parameters))
    assert status == 0, report


def test_sidewalk_preset_makes_the_road_an_obstacle(tmp_path, street):
    for groups in (
        segment_live(tmp_path, street.pairs[0], {"regroup": "sidewalk"}, "stereo_node"),
        segment_bag(tmp_path, street.bag, {"regroup": "sidewalk"}),
    ):
        assert compute_iou(groups == "drivable", street.ground_truth == "sidewalk") > 0.5
        assert (groups[street.ground_truth == "road"] == "obstacle").mean() > 0.9
