"""Runtime operation: multiple cameras, parameters, pausing, stale frames and gravity."""

import re
import subprocess
import time
from contextlib import closing

import numpy as np
import pytest
import ros_client as ros
import routes
from rosgraph_msgs.msg import Clock
from routes import SECOND
from sensor_msgs.msg import Imu
from std_srvs.srv import SetBool
from test_inputs import make_static_tf

STAMP = 30 * SECOND
PERIOD = SECOND // 30


def test_cameras_are_scheduled_fairly_and_dead_camera_blocks_none(start_node, room):
    names = ("fast", "slow", "dead")
    small_frame = ros.Frame(
        room.frame.colour[::4, ::4], room.frame.depth[::4, ::4], (131, 131, 80, 60)
    )
    inputs = [f"{name}/{topic}" for name in names for topic in small_frame.to_messages(0)]
    outputs = [f"{name}/{ros.MASK}" for name in names]
    parameters = {
        "cameras": names,
        "rotation": 0,
        "input_size": "448x336",
        "device": "cpu",
        "threads": 1,
    }
    node, client, _ = start_node(parameters, inputs=inputs, outputs=outputs, camera_prefix="dead/")
    diagnostics = ros.watch_diagnostics(client)
    fast, slow, dead = (client.received_messages[topic] for topic in outputs)
    for index in range(3000):
        for name in names[: 1 if index % 3 else 2]:
            client.publish(
                {
                    f"{name}/{topic}": data
                    for topic, data in small_frame.serialise(STAMP + index * PERIOD).items()
                }
            )
        client.spin_for(0.01)
        if len(fast) >= 8:
            break
    assert len(slow) >= 7 and not dead
    client.wait_until(
        lambda: "waiting for /dead/" in diagnostics.get("rgbd_node: dead", {}).get("message", ""),
        "an error",
        15,
        node,
    )


def test_openmp_thread_count_equals_threads_parameter(tmp_path, room):
    """With more threads than cores, OpenMP puts them to sleep after every parallel region."""
    env = {"OMP_DISPLAY_AFFINITY": "true", "OMP_AFFINITY_FORMAT": "OpenMP thread %i."}
    with (
        ros.run_node(tmp_path / "log", {"device": "cpu", "threads": 2}, env) as node,
        closing(ros.Client()) as client,
    ):
        client.wait_until_ready(node)
        client.publish(room.frame.to_messages(STAMP))
        client.receive(ros.MASK, STAMP, process=node)
    threads = set(re.findall(r"OpenMP thread (\w+)\.", node.log_path.read_text()))
    if not threads:
        pytest.skip("this OpenMP runtime does not print thread IDs, or there is only one core")
    assert len(threads) == 2


def test_valid_parameter_takes_effect_and_invalid_one_is_rejected(start_node, room):
    node, client, _ = start_node({"max_skew": 0})
    invalid_settings = [
        ("model", "street", "start-up only"),
        ("min_confidence", 2.0, "under 1"),
        ("input_size", "28x28", "outside the sizes"),
        ("min_confidense", 0.5, "did you mean 'min_confidence'"),
        ("horizon", "soon", "latency"),
    ]
    for name, value, expected_error in invalid_settings:
        result = ros.set_parameter(client, "rgbd_node", name, value)
        assert not result.successful and expected_error in result.reason

    assert ros.set_parameter(client, "rgbd_node", "min_confidence", 0.9).successful
    values = ros.get_parameters(client, "rgbd_node", ["model", "max_skew", "min_confidence"])
    assert values == {"model": "indoor", "max_skew": 0, "min_confidence": 0.9}
    client.publish(room.frame.to_messages(STAMP))
    assert 0.05 < (ros.to_array(client.receive(ros.MASK, STAMP, process=node)) == 255).mean() < 0.95


def test_parameter_file_tolerates_bom_crlf_case_and_numeric_types(tmp_path):
    text = "/**:\n  ros__parameters:\n    device: CPU\n    max_age: 1\n    threads: 1.0\n"
    text += "    rotation: 180\n    regroup: ~/groups.yaml\n    driver: Zed\n"
    (tmp_path / "saved.yaml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    (tmp_path / "groups.yaml").write_text("classes: {ground: floor, rest: others}")
    env = {"HOME": str(tmp_path)}  # the encoder stays in $SCENE_LABELER_CACHE
    inputs = ["/zed/zed_node/rgb/color/rect/image", "/zed/zed_node/depth/depth_registered"]
    with (
        ros.run_node(
            tmp_path / "log", env=env, ros_args=["--params-file", str(tmp_path / "saved.yaml")]
        ) as node,
        closing(ros.Client(inputs=inputs)) as client,
    ):
        assert [entry.class_name for entry in client.wait_until_ready(node).class_map] == [
            "ground",
            "rest",
        ]
        values = ros.get_parameters(
            client, "rgbd_node", ["device", "max_age", "threads", "rotation"]
        )
    assert list(values.values()) == ["cpu", 1, 1, "180"]


def test_service_pauses_and_resumes_labelling(start_node, room):
    node, client, _ = start_node()
    diagnostics = ros.watch_diagnostics(client)
    assert ros.call_service(client, SetBool, "/rgbd_node/pause", data=True).success
    client.publish(room.frame.to_messages(STAMP))
    client.wait_until(
        lambda: diagnostics.get("rgbd_node: camera", {}).get("dropped: paused") == "1",
        "a drop",
        15,
        node,
    )
    assert ros.call_service(client, SetBool, "/rgbd_node/pause", data=False).success
    client.publish(room.frame.to_messages(STAMP + PERIOD))
    client.receive(ros.MASK, STAMP + PERIOD, process=node)
    assert STAMP not in client.received_messages[ros.MASK]


def test_frame_older_than_max_age_in_sim_time_is_not_published(start_node, room):
    node, client, _ = start_node({"max_age": 20, "use_sim_time": True})
    clock, now = client.node.create_publisher(Clock, "/clock", 10), Clock()
    client.wait_until(clock.get_subscription_count, "a subscriber to /clock", 15, node)
    now.clock.sec = 55
    for _ in range(5):
        clock.publish(now)
        client.spin_for(0.1)
    client.publish(room.frame.to_messages(STAMP))
    client.wait_until(
        lambda: "s old, and max_age is 20" in node.log_path.read_text(), "a warning", 15, node
    )
    client.publish(room.frame.to_messages(54 * SECOND))
    client.receive(ros.MASK, 54 * SECOND, process=node)

    # This frame is within max_age on arrival, but exceeds it after inference.
    assert ros.set_parameter(client, "rgbd_node", "max_age", 0.003).successful
    diagnostics = ros.watch_diagnostics(client)
    client.publish(room.frame.to_messages(55 * SECOND))
    client.wait_until(
        lambda: diagnostics.get("rgbd_node: camera", {}).get("dropped: stale") == "2",
        "a drop",
        15,
        node,
    )
    assert list(client.received_messages[ros.MASK]) == [54 * SECOND]


def test_bag_playback_drives_simulated_clock(start_node, room, tmp_path):
    node, client, _ = start_node({"max_age": 60, "use_sim_time": True}, inputs=())
    with ros.run_process(
        ["scene_labeler", "play", room.bag, "--clock", "--loop"], tmp_path / "play.log"
    ):
        diagnostics = ros.watch_diagnostics(client)
        masks = client.received_messages[ros.MASK]

        def uses_bag_time():
            seconds = int(diagnostics.get("rgbd_node: camera", {}).get("stamp", 0))
            return masks and abs(seconds - min(masks) / SECOND) < 2

        client.wait_until(uses_bag_time, "diagnostics with the bag's time", 30, node)
    assert "max_age" not in node.log_path.read_text()


def test_height_comes_from_tf_and_gravity_from_an_imu(start_node, room):
    node, client, _ = start_node(outputs=(ros.HHA,))
    topic, tf_message = make_static_tf(
        "base_footprint", ros.FRAME_ID, [-0.5, 0.5, -0.5, 0.5], height=2.0
    )
    client.node.create_publisher(type(tf_message), topic, routes.LATCHED_QOS).publish(tf_message)
    imu = client.node.create_publisher(Imu, "imu/data", 10)
    client.wait_until(imu.get_subscription_count, "a subscriber to the IMU", 15, node)
    client.spin_for(0.5)

    def get_heights(stamp):
        client.publish(room.frame.to_messages(stamp))
        return (
            ros.to_array(client.receive(ros.HHA, stamp, process=node))[..., 1] - 1.0
        ) / 254 * 3.8 - 0.3

    _, fy, _, cy = room.frame.intrinsics
    z = room.frame.depth / 1000
    y = (np.arange(480)[:, None] - cy) / fy * z
    assert np.median(abs(get_heights(STAMP) - (2 - y))) < 0.02
    # The IMU is in the camera frame, and reports a downward pitch of 10 degrees.
    imu_message, pitch = routes.copy_with_stamp(Imu(), 2 * STAMP), np.radians(10)
    imu_message.orientation.x, imu_message.orientation.w = (
        np.sin(-np.pi / 4 - pitch / 2),
        np.cos(-np.pi / 4 - pitch / 2),
    )
    imu.publish(imu_message)
    client.spin_for(0.3)
    assert (
        np.median(abs(get_heights(2 * STAMP) - (2 - y * np.cos(pitch) - z * np.sin(pitch)))) < 0.02
    )


def test_latency_horizon_forecasts_for_publication_time(tmp_path, street):
    with (
        ros.run_node(
            tmp_path / "log", {"horizon": "Latency", "rotation": 0}, executable="stereo_node"
        ) as node,
        closing(ros.Client((ros.MASK, ros.FORECAST_MASK), inputs=ros.STEREO_INPUTS)) as client,
    ):
        client.wait_until_ready(node)
        for step, pair in enumerate(street.pairs[:2]):
            stamp, send_time = STAMP + step * SECOND // 10, time.perf_counter()
            client.publish(pair.serialise(stamp))
            client.receive(ros.MASK, stamp, process=node)
        client.wait_until(
            lambda: client.received_messages[ros.FORECAST_MASK], "a forecast", 30, node
        )
    ((forecast_stamp, arrival),) = client.received_messages[ros.FORECAST_MASK].items()
    delay = arrival.time - send_time
    assert min(delay, 0.5) / 4 < (forecast_stamp - stamp) / SECOND <= min(delay, 0.5)


def test_replay_evaluates_masks_and_forecasts_at_time_of_use(tmp_path):
    bag = tmp_path / "bag"
    subprocess.run(
        ["scene_labeler", "synth", "street", bag, "--frames", "30", "--size", "414x126"], check=True
    )
    command = ["scene_labeler", "replay", bag, "--at-use", "--rotation", "0"]
    stdout = subprocess.run(
        command, stdout=subprocess.PIPE, text=True, check=True, timeout=300
    ).stdout
    mask_miou, forecast_miou = map(
        float, re.search(r"([\d.]+) for the mask, and ([\d.]+) for", stdout).groups()
    )
    assert 15 < mask_miou != forecast_miou > 15
