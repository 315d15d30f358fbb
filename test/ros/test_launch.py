"""The launch files and the `demo` command."""

import json
import re
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import ros_client as ros
from ament_index_python import get_package_share_directory

SHARE_DIRECTORY = Path(get_package_share_directory("scene_labeler"))
STAMP = 7 * 10**9

needs_ros2 = pytest.mark.skipif(not shutil.which("ros2"), reason="ros2 is not installed")


def make_launch_command(kind, **arguments):
    words = [f"{name}:={value}" for name, value in arguments.items()]
    return ["ros2", "launch", "scene_labeler", f"{kind}.launch.xml", *words]


def run_launch(command):
    """Returns the output of a launch that ends by itself."""
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    return result.stdout + result.stderr


def list_parameters(kind):
    return list(
        json.loads(subprocess.check_output(["scene_labeler", "parameters", f"{kind}_node"]))
    )


@needs_ros2
@pytest.mark.parametrize("kind", ["rgbd", "stereo", "train", "replay"])
def test_show_args_lists_every_parameter(kind):
    output = run_launch([*make_launch_command(kind), "--show-args"])
    names = set(re.findall(r"^    '(\w+)':$", output, re.MULTILINE))
    assert names >= {"config", "threads", "use_depth", "ground_frame", *list_parameters(kind)}


@needs_ros2
@pytest.mark.parametrize("kind", ["rgbd", "stereo"])
def test_arguments_set_input_topics_and_parameters(kind, tmp_path):
    topics = {name: f"/camera/{name}" for name in list_parameters(kind) if name.endswith("_topic")}
    parameters = {"threads": 1, "ground_frame": "none", "max_age": 1e-3, "use_sim_time": True}
    profile = ros.write_loopback_profile(tmp_path)
    command = make_launch_command(kind, dds_profile=profile, **topics, **parameters)
    inputs = [*topics.values(), "/clock", "/tf"]
    with (
        ros.run_process(command, tmp_path / "log") as launch,
        closing(ros.Listener(())) as listener,
    ):
        listener.wait_until(
            lambda: all(map(listener.node.count_subscribers, inputs)), "subscribers", 300, launch
        )
        assert ros.get_parameters(listener, f"{kind}_node", list(parameters)) == parameters
    assert len(topics) >= 5
    assert "process has finished cleanly" in launch.log_path.read_text()


@needs_ros2
def test_mono_camera_with_several_files_and_namespaced_tf(tmp_path, room):
    (tmp_path / "a.yaml").write_text("/**: {ros__parameters: {max_skew: 0.1, max_age: 9}}")
    (tmp_path / "b.yaml").write_text("/**/rgbd_node: {ros__parameters: {max_age: 0, threads: 2}}")
    config = f"{tmp_path}/a.yaml,{tmp_path}/b.yaml"
    command = make_launch_command(
        "mono", config=config, threads=1, namespace="robot1/front", tf_namespace="robot1"
    )
    inputs = (ros.CAMERA_INFO, ros.COLOUR)
    with (
        ros.run_process(command, tmp_path / "log") as launch,
        closing(ros.Client(namespace="robot1/front", inputs=inputs)) as client,
    ):
        labels = client.wait_until_ready(launch)
        messages = room.frame.to_messages(STAMP)
        client.publish({topic: messages[topic] for topic in inputs})
        assert room.compute_accuracy(client.receive(ros.MASK, STAMP, process=launch), labels) > 0.6
        expected = {"max_skew": 0.1, "max_age": 0, "threads": 1, "use_depth": False}
        assert ros.get_parameters(client, "robot1/front/rgbd_node", list(expected)) == expected
        assert all(map(client.node.count_subscribers, ["/robot1/tf", "/robot1/tf_static"]))
        assert not any(map(client.node.count_subscribers, ["/tf", "/tf_static"]))


@needs_ros2
def test_robots_launch_file_includes_the_node(tmp_path):
    (tmp_path / "planner.yaml").write_text("planner: {ros__parameters: {rate: 1}}")
    (tmp_path / "robot.launch.xml").write_text(f"""<launch>
      <push_ros_namespace namespace="robot1"/>
      <set_parameter name="robot_radius" value="0.3"/>
      <set_parameter name="use_sim_time" value="true"/>
      <set_parameters_from_file filename="{tmp_path}/planner.yaml"/>
      <include file="{SHARE_DIRECTORY}/launch/rgbd.launch.xml">
        <arg name="tf_namespace" value="."/>
        <arg name="cameras" value="front,rear"/>
        <arg name="rear.colour_topic" value="/back/image"/>
      </include>
    </launch>""")
    command = ["ros2", "launch", tmp_path / "robot.launch.xml", "map:=office"]
    inputs = ["/robot1/tf", "/clock", "/back/image", f"/robot1/front/{ros.COLOUR}"]
    with (
        ros.run_process(command, tmp_path / "log") as launch,
        closing(ros.Listener(())) as listener,
    ):
        listener.wait_until(
            lambda: all(map(listener.node.count_subscribers, inputs)), "subscribers", 300, launch
        )


@needs_ros2
@pytest.mark.parametrize(
    ("kind", "arguments", "expected_error"),
    [
        ("rgbd", {"use_dpeth": False}, "did you mean 'use_depth'"),
        ("mono", {"depth_topic": "/depth"}, "no argument 'depth_topic'"),
        ("rgbd", {"cameras": "front", "frnt.rotation": 90}, "'frnt.rotation'"),
        ("rgbd", {"config": "/no/such.yaml"}, "cannot read /no/such.yaml"),
        ("rgbd", {"config": SHARE_DIRECTORY / "config/stereo.yaml"}, "no key for the node"),
        ("train", {"bags": "/no/a,/no/b", "out": "/no/out", "validation": "x"}, "--validation"),
    ],
)
def test_invalid_argument_is_refused(kind, arguments, expected_error):
    assert expected_error in run_launch(make_launch_command(kind, **arguments))


@needs_ros2
def test_replay_launch_file_writes_a_report(tmp_path, room):
    output = run_launch(make_launch_command("replay", bag=room.bag, report=tmp_path, rate=0.1))
    assert (tmp_path / "report.json").is_file(), output


@needs_ros2
def test_ros2_launch_starts_the_node_with_its_arguments(tmp_path, room):
    config = tmp_path / "my robot's.yaml"
    config.write_text("/front/rgbd_node:\n  ros__parameters: {input_size: 448x336, device: cpu}\n")
    arguments = {
        "config": config,
        "input_size": "252x196",
        "namespace": "front",
        "dds_profile": ros.write_loopback_profile(tmp_path),
    }
    command = ["ros2", "launch", "scene_labeler", "rgbd.launch.xml"]
    command += [f"{name}:={value}" for name, value in arguments.items()]
    with (
        ros.run_process(command, tmp_path / "log") as launch,
        closing(ros.Client(namespace="front")) as client,
    ):
        labels = client.wait_until_ready(launch)
        client.publish(room.frame.to_messages(STAMP))
        assert room.compute_accuracy(client.receive(ros.MASK, STAMP, process=launch), labels) > 0.8
    log = launch.log_path.read_text()
    assert "input 252x196, on cpu" in log
    assert "process has finished cleanly" in log


def test_demo_writes_images_of_accurate_masks(tmp_path, room):
    command = ["scene_labeler", "demo", room.bag, "--out", tmp_path]
    stdout = subprocess.run(
        command, stdout=subprocess.PIPE, text=True, check=True, timeout=300
    ).stdout
    assert float(re.search(r"on ([\d.]+)% of pixels", stdout)[1]) > 85
    png_bytes = min(tmp_path.glob("*.png")).read_bytes()
    assert int.from_bytes(png_bytes[16:20], "big") == 3 * 640
