"""Fault reporting through /diagnostics, the log, `doctor` and `info`."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import ros_client as ros
import routes
from routes import SECOND
from test_stereo import make_stereo_pair

REALSENSE = {
    ros.CAMERA_INFO: "camera/camera/color/camera_info",
    ros.DEPTH: "camera/camera/aligned_depth_to_color/image_raw",
    ros.COLOUR: "camera/camera/color/image_raw",
}


def publish_until(client, frame, predicate, topic_map=None, image_interval=1):
    """Publishes at 10 Hz until `predicate()`, with images in every `image_interval`-th frame."""
    for index in range(600):
        messages = frame.to_messages(SECOND + index * SECOND // 10)
        if index % image_interval:
            messages = {ros.CAMERA_INFO: messages[ros.CAMERA_INFO]}
        client.publish(
            {(topic_map or {}).get(topic, topic): message for topic, message in messages.items()}
        )
        client.spin_for(0.1)
        if predicate():
            return
    raise TimeoutError


def run_doctor_while_publishing(client, frame, *arguments, **publish_options):
    with ThreadPoolExecutor() as pool:
        future = pool.submit(routes.run_doctor, *arguments)
        publish_until(client, frame, future.done, **publish_options)
        return future.result()


def test_node_suggests_topic_within_five_seconds_and_doctor_agrees(tmp_path, room):
    with (
        closing(ros.Client(inputs=REALSENSE.values())) as client,
        ros.run_node(tmp_path / "log") as node,
    ):
        client.wait_until(lambda: "ready" in node.log_path.read_text(), "the model", 300, node)
        hint = f"try colour_topic:=/{REALSENSE[ros.COLOUR]}"
        client.wait_until(lambda: hint in node.log_path.read_text(), hint, 15, node)
        stamps = [
            float(line.split("] [")[1])
            for line in node.log_path.read_text().splitlines()
            if "ready" in line or hint in line
        ]
        assert stamps[1] - stamps[0] < 5
        status, output = routes.run_doctor()
    assert status == 1 and hint in output and "ok device rgbd_node" in output
    assert f"try depth_topic:=/{REALSENSE[ros.DEPTH]}" in output


def test_doctor_accepts_valid_camera_and_reports_transport_loss(room):
    arguments = [
        "--driver",
        "realsense",
        "--depth-topic",
        "/" + REALSENSE[ros.DEPTH],
        "--device",
        "cpu",
    ]
    with closing(ros.Client(inputs=REALSENSE.values())) as client:
        status, output = run_doctor_while_publishing(
            client, room.frame, *arguments, topic_map=REALSENSE, image_interval=3
        )
    assert status == 0
    assert (
        "warning transport" in output and "made good frames" in output and "runs on cpu" in output
    )


def test_doctor_reports_qos_error_for_silent_best_effort_publisher():
    with closing(ros.Client(reliable=False)):
        status, output = routes.run_doctor()
    assert status == 1 and "error qos" in output and "fastdds.xml" in output


def test_diagnostics_report_rates_skew_latency_drops_and_stale_input(start_node, room):
    node, client, _ = start_node({"rotation": 0})
    diagnostics = ros.watch_diagnostics(client)

    def get_status():
        return diagnostics.get("rgbd_node: camera", {})

    publish_until(client, room.frame, lambda: int(get_status().get("published", 0)) > 5)
    assert (
        float(get_status()[f"/{ros.COLOUR} (Hz)"])
        >= float(get_status()["output rate (Hz)"]) * 0.8
        > 0
    )
    assert (
        float(get_status()["latency, worst (ms)"])
        >= float(get_status()["latency, median (ms)"])
        > 0
    )
    assert get_status()["skew (ms)"] == "0.0"

    client.wait_until(lambda: get_status()["level"] == "2", "an error", 15, node)
    assert (
        "waiting for" in get_status()["message"]
        and float(get_status()["since the last image (s)"]) >= 3
    )
    dropped = sum(int(value) for key, value in get_status().items() if key.startswith("dropped"))
    assert int(get_status()["received"]) == int(get_status()["published"]) + dropped


def test_doctor_info_and_label_all_report_swapped_stereo_pair(tmp_path, room):
    bag = routes.write_bag(tmp_path / "bag", make_stereo_pair(room.frame, -0.12).items())
    status, output = routes.run_doctor(bag)
    assert status == 1 and "error baseline" in output and "swapped" in output

    info = json.loads(subprocess.check_output(["scene_labeler", "info", bag, "--json"]))
    assert info["label"].endswith("--no-depth") and "swapped" in info["findings"][0]["text"]
    assert {"name": f"/{ros.LEFT}", "type": "sensor_msgs/msg/Image", "messages": 1} in info[
        "topics"
    ]
    command = ["scene_labeler", "label", bag, "--png", tmp_path]
    assert "swapped" in subprocess.run(command, capture_output=True, text=True, check=False).stderr
