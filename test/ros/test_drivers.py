"""The `driver` presets, with clients that publish each driver's default topics."""

from contextlib import closing

import pytest
import ros_client as ros
import routes

STAMP = 3 * 10**9
REALSENSE = ("color/camera_info", "depth/image_rect_raw")
OAK = ("rgb/camera_info", "stereo/image_raw")


@pytest.mark.parametrize(
    ("driver", "driver_namespace", "expected_namespace", "topics"),
    [
        ("realsense", "", "/camera/camera", (*REALSENSE, "color/image_rect_raw")),  # D405
        ("realsense", "wrist", "/robot1/wrist", (*REALSENSE, "color/image_rect_raw")),
        ("oak", "", "/oak", (*OAK, "rgb/image_raw")),  # depthai-ros 3
        ("orbbec", "", "/camera", ("color/camera_info", "depth/image_raw", "color/image_raw")),
    ],
)
def test_namespaced_node_segments_the_drivers_topics(
    tmp_path, room, driver, driver_namespace, expected_namespace, topics
):
    parameters = {"driver": driver, "driver_namespace": driver_namespace}
    topics = [f"{expected_namespace}/{topic}" for topic in topics]
    with (
        ros.run_node(tmp_path / "log", parameters, ros_args=["-r", "__ns:=/robot1"]) as node,
        closing(ros.Client(namespace="robot1", inputs=topics)) as client,
    ):
        labels = client.wait_until_ready(node)
        client.publish(dict(zip(topics, room.frame.to_messages(STAMP).values(), strict=True)))
        assert room.compute_accuracy(client.receive(ros.MASK, STAMP, process=node), labels) > 0.8
        if driver == "orbbec":
            assert client.node.count_subscribers("/camera/gyro_accel/sample") == 1


def test_preferred_topic_replaces_the_fallback_when_it_appears(start_node, room):
    topics = [f"/oak/{topic}" for topic in (*OAK, "rgb/image_raw")]
    node, client, _ = start_node({"driver": "oak"}, inputs=topics)
    info, depth, colour = room.frame.to_messages(STAMP).values()
    with closing(ros.Client((), inputs=["/oak/rgb/image_rect"])) as rectifier:
        rectifier.wait_until_ready(node)
        client.publish({topics[0]: info, topics[1]: depth})
        rectifier.publish({"/oak/rgb/image_rect": colour})
        client.wait_for_message(ros.MASK, STAMP, process=node)


def test_topic_parameter_disables_the_fallback(tmp_path):
    parameters = {"driver": "oak", "colour_topic": "/custom/image"}
    with (
        closing(ros.Client((), inputs=["/oak/rgb/image_raw"])) as client,
        ros.run_node(tmp_path / "log", parameters) as node,
    ):
        message = "waiting for /custom/image: nothing publishes it"
        client.wait_until(lambda: message in node.log_path.read_text(), message, 120, node)
        assert not client.node.count_subscribers("/oak/rgb/image_raw")


@pytest.mark.parametrize(
    ("driver", "colour_topic", "option"),
    [
        ("realsense", "/camera/camera/color/image_raw", "enable_infra1:=true enable_infra2:=true"),
        ("zed", "/zed/zed_node/rgb/color/rect/image", "video.publish_left_right: true"),
    ],
)
def test_waiting_diagnostic_names_the_drivers_option(tmp_path, driver, colour_topic, option):
    with closing(ros.Client((), inputs=[colour_topic])) as client:
        with ros.run_node(tmp_path / "log", {"driver": driver}, executable="stereo_node") as node:
            client.wait_until(
                lambda: node.log_path.read_text().count(option) >= 2, option, 120, node
            )
        status, output = routes.run_doctor("--stereo", "--driver", driver)
    assert status == 1
    for text in (node.log_path.read_text(), output):
        lines = [line for line in text.splitlines() if "waiting for" in line]
        assert lines and all(option in line for line in lines)
