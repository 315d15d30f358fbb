"""Harnesses for the pipeline's two input routes: a live node, and a bag read by `label`."""

import copy
import json
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np
import ros_client as ros
from PIL import Image as PilImage
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import serialize_message
from sensor_msgs.msg import CompressedImage

SECOND = 10**9
TF_STATIC = "/tf_static"
LATCHED_QOS = QoSProfile(depth=30, durability=DurabilityPolicy.TRANSIENT_LOCAL)
FAST_PARAMETERS = {"input_size": "252x196", "rotation": 0}


def copy_with_stamp(message, stamp, frame_id=ros.FRAME_ID):
    message = copy.copy(message)
    message.header = type(message.header)(frame_id=frame_id)
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, SECOND)
    return message


def get_stamp_ns(message):
    return message.header.stamp.sec * SECOND + message.header.stamp.nanosec


def get_transport_topic(topic, message):
    return f"{topic}/compressed" if isinstance(message, CompressedImage) else topic


@dataclass
class LabellingResult:
    masks: list = field(default_factory=list)  # in the order of the colour images
    log_text: str = ""


def write_bag(path, messages):
    """Writes one sqlite3 file without metadata.yaml, as a killed recorder would."""
    path.mkdir()
    with closing(sqlite3.connect(path / "bag_0.db3")) as database, database:
        database.execute(
            "CREATE TABLE topics(id INTEGER PRIMARY KEY, name, type, serialization_format)"
        )
        database.execute("CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data)")
        ids = {}
        for time, (topic, message) in enumerate(messages):
            name, message_type = (
                "/" + get_transport_topic(topic, message).lstrip("/"),
                type(message),
            )
            if name not in ids:
                ids[name] = len(ids) + 1
                row = (
                    ids[name],
                    name,
                    f"{message_type.__module__.split('.')[0]}/msg/{message_type.__name__}",
                )
                database.execute("INSERT INTO topics VALUES (?, ?, ?, 'cdr')", row)
            row = ids[name], time * 10**6, serialize_message(message)
            database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", row)
    return path


def to_cli_options(parameters):
    return [f"--{name.replace('_', '-')}={value}" for name, value in parameters.items()]


def label_bag(directory, messages, parameters):
    bag = write_bag(directory / "bag", messages)
    command = [
        "scene_labeler",
        "label",
        bag,
        "--png",
        directory,
        *to_cli_options(FAST_PARAMETERS | parameters),
    ]
    log_text = subprocess.run(
        command, capture_output=True, text=True, check=False, timeout=300
    ).stderr
    paths = (
        directory / f"mask/{get_stamp_ns(message)}.png"
        for topic, message in messages
        if topic == ros.COLOUR
    )
    return LabellingResult(
        [np.asarray(PilImage.open(path)) for path in paths if path.exists()], log_text
    )


def run_doctor(*arguments):
    """Returns the exit status of `doctor`, and its diagnostics, one per line."""
    command = ["scene_labeler", "doctor", "--json", *arguments]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False, timeout=300)
    findings = json.loads(result.stdout)["findings"]
    return result.returncode, "\n".join(
        "{level} {check} {text}".format(**finding) for finding in findings
    )


class LiveNodeHarness:
    """One node shared by test cases, with cameras for raw, compressed colour or depth input."""

    CAMERAS = ("raw", "encoded_colour", "encoded_depth")

    def __init__(self, node, listener):
        self.node, self.listener, self.publishers = node, listener, {}
        self.diagnostics = ros.watch_diagnostics(listener)
        self.defaults, self.stamp_offset_ns = {}, 0
        listener.wait_until(lambda: self.diagnostics, "diagnostics", 300, node)

    def connect(self, topic, message):
        if topic not in self.publishers:
            qos = LATCHED_QOS if topic == TF_STATIC else 30
            self.publishers[topic] = self.listener.node.create_publisher(type(message), topic, qos)
            self.listener.wait_until(
                self.publishers[topic].get_subscription_count, topic, 30, self.node
            )
            self.listener.spin_for(0.3)

    def publish(self, topic, message):
        self.connect(topic, message)
        self.publishers[topic].publish(message)

    def configure(self, parameters):
        """Sets `parameters`. The random max_stereo_skew forces a reset of the node's state."""
        names = [name for name in parameters if name not in self.defaults]
        self.defaults |= ros.get_parameters(self.listener, "rgbd_node", names)
        for name, value in [
            ("max_stereo_skew", np.random.random() / 100),
            *(self.defaults | parameters).items(),
        ]:
            assert ros.set_parameter(self.listener, "rgbd_node", name, value).successful

    def run(self, messages, parameters, mask_count, expected_text=""):
        """Publishes `messages`, waiting for each mask if `mask_count` > 0, then `expected_text`."""
        self.configure(parameters)
        self.stamp_offset_ns += 1000 * SECOND
        compressed_topics = {
            topic for topic, message in messages if isinstance(message, CompressedImage)
        }
        camera = self.CAMERAS[
            (ros.COLOUR in compressed_topics) + 2 * (ros.DEPTH in compressed_topics)
        ]
        mask_topic, result = f"{camera}/{ros.MASK}", LabellingResult()
        self.listener.received_messages[mask_topic].clear()
        for topic, message in messages:
            name = (
                topic if topic == TF_STATIC else f"{camera}/{get_transport_topic(topic, message)}"
            )
            if topic != TF_STATIC:
                message = copy_with_stamp(
                    message, get_stamp_ns(message) + self.stamp_offset_ns, message.header.frame_id
                )
            self.publish(name, message)
            self.listener.spin_for(0.02 if topic in (ros.COLOUR, ros.DEPTH) else 0.1)
            if topic == ros.COLOUR and mask_count:
                mask = self.listener.receive(mask_topic, get_stamp_ns(message), process=self.node)
                assert mask.header == message.header
                result.masks.append(ros.to_array(mask))
        if expected_text:
            self.diagnostics.clear()

            def is_reported():
                status = self.diagnostics.get(f"rgbd_node: {camera}", {})
                result.log_text = "\n".join(f"{key}: {value}" for key, value in status.items())
                return (
                    expected_text in result.log_text
                    and expected_text in self.node.log_path.read_text()
                )

            self.listener.wait_until(is_reported, f"'{expected_text}'", 15, self.node)
        assert len(self.listener.received_messages[mask_topic]) == len(result.masks)
        return result
