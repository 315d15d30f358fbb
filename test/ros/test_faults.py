"""How rgbd_node handles invalid frames, invalid parameters and overload."""

import subprocess

import pytest
import ros_client as ros
from rcl_interfaces.msg import Log
from rclpy.qos import DurabilityPolicy, QoSProfile

STAMP = 50 * 10**9
PERIOD = 33_000_000


def wait_for_log(client, node, text):
    client.wait_until(lambda: text in node.log_path.read_text(), f"'{text}' in the log", 15, node)


def test_invalid_frame_is_reported_counted_and_skipped(start_node, room):
    node, client, _ = start_node()
    truncated = room.frame.to_messages(STAMP)
    truncated[ros.COLOUR].data = truncated[ros.COLOUR].data[:1000]
    client.publish(truncated)
    wait_for_log(client, node, "does not fit its 1000 bytes")

    client.publish(room.frame.to_messages(STAMP + PERIOD))
    stats = client.receive(ros.STATS, STAMP + PERIOD, process=node)
    assert (stats.frames_bad, stats.frames_published) == (1, 1)
    assert STAMP not in client.received_messages[ros.MASK]


def test_burst_publishes_newest_frame_and_counts_dropped_frames(start_node, room):
    node, client, _ = start_node({"device": "cpu", "input_size": "630x476", "threads": 1})
    small_frame = ros.Frame(
        room.frame.colour[::4, ::4], room.frame.depth[::4, ::4], (131, 131, 80, 60)
    )
    stamps = range(STAMP, STAMP + 10 * PERIOD, PERIOD)
    for stamp in stamps:
        client.publish(small_frame.serialise(stamp))
        client.spin_for(0.02)
    stats = client.receive(ros.STATS, stamps[-1], process=node)
    assert stats.frames_skipped > 0
    assert stats.frames_published + stats.frames_skipped + stats.frames_unpaired == len(stamps)


def test_backward_time_jump_gives_identical_mask(start_node, room):
    node, client, _ = start_node()
    masks = []
    for stamp in (STAMP, STAMP - 10 * PERIOD):
        client.publish(room.frame.to_messages(stamp))
        masks.append(client.receive(ros.MASK, stamp, process=node).data)
    assert masks[0] == masks[1]


def test_silent_input_topic_is_reported_on_rosout(start_node):
    node, client, _ = start_node()
    log_messages = []
    latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    client.node.create_subscription(
        Log, "/rosout", lambda entry: log_messages.append(entry.msg), latched
    )
    expected = f"waiting for /{ros.DEPTH}: its publisher is silent"
    client.wait_until(lambda: expected in log_messages, expected, 15, node)


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (["-p", "modle:=indoor"], "did you mean 'model'"),
        (["-p", "model:=/no/such/file"], "/no/such/file"),
        (["-p", "device:=tpu"], "expected auto, cpu or cuda"),
        (["-p", "input_size:=28x28"], "outside the sizes"),
        (["-p", "max_skew:=-1"], "max_skew"),
        (["-p", "calibration:=/no/such.yaml"], "cannot read /no/such.yaml"),
        (["-p", "regroup:=drivible"], "nyu13"),
        (["--params-file", "/no/such.yaml"], "/no/such.yaml"),
        (["model:=indoor", "--oops"], "-p NAME:=VALUE"),
    ],
)
def test_invalid_parameter_fails_start_up_with_error_message(arguments, expected_error):
    result = subprocess.run(
        ["rgbd_node", "--ros-args", *arguments],
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert result.returncode == 1
    assert expected_error in result.stderr
