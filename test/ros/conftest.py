"""Fixtures: default Fast DDS on loopback, and synthetic scenes received by an rclpy client."""

import subprocess
from contextlib import ExitStack, closing
from types import SimpleNamespace

import numpy as np
import pytest
import ros_client as ros

GROUND_TRUTH_MASK = "ground_truth/mask"


@pytest.fixture(scope="session", autouse=True)
def local_dds(tmp_path_factory):
    ros.isolate_dds(tmp_path_factory.mktemp("dds"), use_defaults=True)


def read_ground_truth(bag, frame_count):
    """Returns the ground-truth class name of each pixel in the bag's first frame."""
    with (
        closing(ros.Listener((GROUND_TRUTH_MASK, ros.GROUND_TRUTH_LABEL_INFO))) as listener,
        ros.run_process(
            ["scene_labeler", "play", bag, "--loop"], bag.with_name("play.log")
        ) as player,
    ):
        masks, label_infos = listener.received_messages.values()
        listener.wait_until(
            lambda: len(masks) == frame_count and label_infos, "the labels", 30, player
        )
        stamp = min(label_infos)
        names = [
            c.class_name for c in listener.receive(ros.GROUND_TRUTH_LABEL_INFO, stamp).class_map
        ]
        return np.array(names)[ros.to_array(listener.receive(GROUND_TRUTH_MASK, stamp))]


@pytest.fixture(scope="session")
def street(tmp_path_factory, local_dds):
    bag = tmp_path_factory.mktemp("street") / "bag"
    command = ["scene_labeler", "synth", "street", bag, "--frames", "5", "--size", "620x188"]
    subprocess.run(command, check=True)
    pairs = ros.capture_stereo_frames(bag, 5, bag.with_name("play.log"))
    return SimpleNamespace(bag=bag, pairs=pairs, ground_truth=read_ground_truth(bag, 5))


@pytest.fixture(scope="session")
def room(tmp_path_factory, local_dds):
    bag = tmp_path_factory.mktemp("room") / "bag"
    subprocess.run(["scene_labeler", "synth", "room", bag, "--frames", "3"], check=True)
    frame, ground_truth = (
        ros.capture_frames(bag, 3, bag.with_name("play.log"))[0],
        read_ground_truth(bag, 3),
    )

    def compute_accuracy(mask, label_info):
        names = np.array([entry.class_name for entry in label_info.class_map])
        return (names[ros.to_array(mask)] == ground_truth).mean()

    return SimpleNamespace(
        bag=bag, frame=frame, ground_truth=ground_truth, compute_accuracy=compute_accuracy
    )


@pytest.fixture
def start_node(tmp_path):
    """Starts a node and its client. At teardown, asserts that SIGINT gives exit status 0."""
    nodes = []
    with ExitStack() as stack:

        def start_node(parameters=None, **client_options):
            node = stack.enter_context(ros.run_node(tmp_path / "node.log", parameters))
            client = stack.enter_context(closing(ros.Client(**client_options)))
            nodes.append(node)
            return node, client, client.wait_until_ready(node)

        yield start_node
    for node in nodes:
        assert node.popen.returncode == 0, node.log_path.read_text()
