"""Parameter files, as the executables read them."""

import json
import re
import subprocess
from contextlib import closing

import pytest
import ros_client as ros
from rcl_interfaces.srv import ListParameters

# This value is refused at start-up, so the error shows that a key has matched.
INVALID_PARAMETERS = "{ros__parameters: {max_skew: 7}}"
APPLIED = "max_skew must be"
NO_KEY = "has no key for the node /robot1/rgbd_node"


def get_startup_error(tmp_path, text, executable="rgbd_node", extra_args=()):
    path = tmp_path / "parameters.yaml"
    path.write_text(text)
    command = [executable, "--ros-args", "-r", "__ns:=/robot1", "--params-file", path, *extra_args]
    result = subprocess.run(command, capture_output=True, text=True, timeout=30, check=False)
    assert result.returncode == 1, result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("template", "expected_error"),
    [
        ("/**: %s", APPLIED),
        ("/**/rgbd_node: %s", APPLIED),
        ("/*/rgbd_node: %s", APPLIED),
        ("/robot1/*: %s", APPLIED),
        ("/robot1/**: %s", APPLIED),
        ("robot1/rgbd_node: %s", APPLIED),
        ("robot1: {rgbd_node: %s}", APPLIED),
        ("/**: {rgbd_node: %s}", APPLIED),
        ("rgbd_node: %s", NO_KEY),
        ("/robot2/rgbd_node: %s", NO_KEY),
        ("# %s", NO_KEY),
    ],
)
def test_keys_match_as_in_rclcpp(template, expected_error, tmp_path):
    assert expected_error in get_startup_error(tmp_path, template % INVALID_PARAMETERS)


@pytest.mark.parametrize("executable", ["stereo_node", "train_node", "replay_node"])
def test_unknown_name_is_refused_only_under_the_nodes_own_key(executable, tmp_path):
    text = "/**: {ros__parameters: {robot_radius: 0.3, flags: [true]}}\n"
    text += f"/**/{executable}: {{ros__parameters: {{treads: 1}}}}"
    error = get_startup_error(tmp_path, text, executable)
    assert "unknown parameter 'treads': did you mean 'threads'" in error


def test_node_starts_with_a_robots_shared_file(tmp_path):
    (tmp_path / "robot.yaml").write_text(
        "/**:\n  ros__parameters:\n"
        "    {use_sim_time: true, robot_radius: 0.3, max_skw: 0.1, max_age: 2, cameras: []}\n"
        "robot1:\n  rgbd_node:\n    ros__parameters: {regroup: drivable, min_confidence: 0.1}\n"
    )
    ros_args = ["-r", "__ns:=/robot1", "--params-file", str(tmp_path / "robot.yaml")]
    with (
        ros.run_node(tmp_path / "log", {"min_confidence": 0.2}, ros_args=ros_args) as node,
        closing(ros.Client(namespace="robot1")) as client,
    ):
        client.wait_until_ready(node)
        expected = {
            "use_sim_time": True,
            "max_age": 2,
            "regroup": "drivable",
            "min_confidence": 0.2,
        }
        assert ros.get_parameters(client, "robot1/rgbd_node", list(expected)) == expected
    assert "did you mean 'max_skew'" in node.log_path.read_text()


@pytest.mark.parametrize("line", ["\tdevice: cpu", "    device:", "    a: [0.1, 0]"])
def test_parse_error_names_file_and_line(line, tmp_path):
    error = get_startup_error(tmp_path, f"/**:\n  ros__parameters:\n{line}\n")
    assert error.count("parameters.yaml") == 1 and re.search(r"line(_num)? 3", error), error


def test_deeply_nested_yaml_is_refused(tmp_path):
    nested = "[" * 200_000 + "]" * 200_000
    assert "nested" in get_startup_error(tmp_path, f"/**: {{ros__parameters: {{a: {nested}}}}}")
    (tmp_path / "deep.yaml").write_text(f"classes: {nested}")
    valid = "/**: {ros__parameters: {device: cpu}}"
    for rule in [
        f"model:={nested[:100_000]}",
        f"calibration:={tmp_path}/deep.yaml",
        f"regroup:={tmp_path}/deep.yaml",
        f"launch.config:={tmp_path}/deep.yaml",
    ]:
        assert "levels deep" in get_startup_error(tmp_path, valid, extra_args=["-p", rule])


def test_parameter_list_covers_the_running_nodes_parameters(start_node):
    """The launch files declare their arguments from this list."""
    descriptions = {}
    for name in ("rgbd_node", "stereo_node"):
        descriptions |= json.loads(subprocess.check_output(["scene_labeler", "parameters", name]))
    _, client, _ = start_node()
    service = "/rgbd_node/list_parameters"
    assert set(ros.call_service(client, ListParameters, service).result.names) == set(descriptions)
    assert all(descriptions.values())
