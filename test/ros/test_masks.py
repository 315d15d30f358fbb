"""The outputs of rgbd_node for valid frames."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import ros_client as ros
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo

STAMP = 1_234_000_000_567
SECOND = 10**9


def test_mask_is_accurate_and_has_input_header(start_node, room):
    node, client, labels = start_node()
    client.publish(room.frame.to_messages(STAMP))
    mask = client.receive(ros.MASK, STAMP, process=node)

    assert (mask.encoding, mask.width, mask.height, mask.step) == ("mono8", 640, 480, 640)
    assert len(mask.data) == 640 * 480
    assert mask.header.frame_id == ros.FRAME_ID
    assert [entry.class_id for entry in labels.class_map] == list(range(40))
    assert room.compute_accuracy(mask, labels) > 0.85


def test_optional_outputs_are_consistent_with_mask(start_node, room):
    outputs = (ros.MASK, ros.CONFIDENCE, ros.OVERLAY, ros.HHA, ros.STATS)
    node, client, labels = start_node(outputs=outputs)
    client.publish(room.frame.to_messages(STAMP))
    *images, stats = (client.receive(topic, STAMP, process=node) for topic in outputs)
    assert [image.encoding for image in images] == ["mono8", "mono8", "rgb8", "rgb8"]
    mask, confidence, overlay, hha = map(ros.to_array, images)

    on_edge = mask[:, 1:] != mask[:, :-1]
    assert confidence[:, 1:][on_edge].mean() < 140
    assert confidence.mean() > 190
    is_floor = mask == [entry.class_name for entry in labels.class_map].index("floor")
    tint = (8 * overlay[is_floor].astype(int) - 3 * room.frame.colour[is_floor].astype(int)) / 5
    assert tint.std(axis=0).max() < 1
    # The floor is at height 0 (level 21), and its normal is along gravity (level 38).
    assert np.median(hha[is_floor], axis=0)[1:] == pytest.approx([21, 38], abs=3)
    assert stats.class_shares == pytest.approx(np.bincount(mask.ravel(), minlength=40) / mask.size)
    assert stats.used_depth and stats.frames_published == 1
    assert 0 < stats.network_ms < stats.total_ms


def test_half_size_float_depth_with_holes_and_skew_gives_similar_mask(start_node, room):
    node, client, _ = start_node()
    client.publish(room.frame.to_messages(STAMP))
    reference_mask = ros.to_array(client.receive(ros.MASK, STAMP, process=node))

    depth = room.frame.depth[::2, ::2].astype(np.float32) / 1000
    depth[::9, ::7], depth[100:110, 50:70] = np.nan, np.inf
    later_stamp = STAMP + 2 * SECOND
    messages = room.frame.to_messages(later_stamp) | {
        ros.DEPTH: ros.to_image(depth, later_stamp + 12_000_000)
    }
    client.publish(messages)
    assert (
        ros.to_array(client.receive(ros.MASK, later_stamp, process=node)) == reference_mask
    ).mean() > 0.97
    assert client.receive(ros.STATS, later_stamp).used_depth


def test_colour_only_input_is_labelled_when_depth_is_disabled(start_node, room):
    node, client, labels = start_node({"use_depth": False}, inputs=(ros.CAMERA_INFO, ros.COLOUR))
    messages = room.frame.to_messages(STAMP)
    del messages[ros.DEPTH]
    client.publish(messages)
    assert room.compute_accuracy(client.receive(ros.MASK, STAMP, process=node), labels) > 0.8
    assert not client.receive(ros.STATS, STAMP).used_depth


def test_best_effort_camera_is_received(start_node, room):
    """The frames fit Fast DDS's default shared memory segment, which only the publisher can set."""
    node, client, _ = start_node(reliable=False)
    colour, depth = room.frame.colour[::4, ::4], room.frame.depth[::4, ::4]
    small_frame = ros.Frame(colour, depth, tuple(value / 4 for value in room.frame.intrinsics))
    for stamp in range(STAMP, STAMP + 3 * SECOND, SECOND):
        client.publish(small_frame.to_messages(stamp))
        mask = client.receive(ros.MASK, stamp, process=node)
        assert (mask.width, mask.height) == (160, 120)


def test_single_latched_camera_info_is_sufficient(tmp_path, room):
    messages = room.frame.to_messages(STAMP)
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    remap = ["-r", f"{ros.CAMERA_INFO}:=/calibration"]
    client = ros.Client(inputs=(ros.DEPTH, ros.COLOUR))
    client.node.create_publisher(CameraInfo, "/calibration", latched).publish(
        messages.pop(ros.CAMERA_INFO)
    )
    with closing(client), ros.run_node(tmp_path / "log", ros_args=remap) as node:
        labels = client.wait_until_ready(node)
        client.publish(messages)
        assert room.compute_accuracy(client.receive(ros.MASK, STAMP, process=node), labels) > 0.85


def test_wide_camera_gets_mask_at_its_resolution(start_node, room):
    node, client, _ = start_node({"input_size": "252x196"})
    fx, fy, cx, cy = room.frame.intrinsics
    rows = slice(60, 420)
    wide_frame = replace(
        room.frame,
        colour=room.frame.colour[rows],
        depth=room.frame.depth[rows],
        intrinsics=(fx, fy, cx, cy - 60),
    )
    client.publish(room.frame.to_messages(STAMP))
    full_mask = ros.to_array(client.receive(ros.MASK, STAMP, process=node))
    messages = wide_frame.to_messages(STAMP + 2 * SECOND)
    client.publish({ros.CAMERA_INFO: messages.pop(ros.CAMERA_INFO)})
    client.spin_for(0.5)
    client.publish(messages)
    cropped_mask = ros.to_array(client.receive(ros.MASK, STAMP + 2 * SECOND, process=node))
    assert (cropped_mask == full_mask[rows]).mean() > 0.9
