"""Bit depths, generic encodings, calibration files and stereo calibrations, live and in bags."""

import array
import copy
import subprocess
from contextlib import closing

import numpy as np
import pytest
import ros_client as ros
import routes
from encoders import encode_image, make_compressed_image, make_raw_image
from geometry_msgs.msg import TransformStamped
from PIL import Image as PilImage
from routes import SECOND, copy_with_stamp
from tf2_msgs.msg import TFMessage

STAMP = 100 * SECOND
BASELINE = 0.12
STEREO_PARAMETERS = {"model": "indoor"}
RAW_STEREO_TOPICS = (ros.LEFT_INFO, ros.RIGHT_INFO, "left/image_raw", "right/image_raw")


def build_frames(frame, images):
    """Returns (topic, message) pairs, with a frame every 2 s for each colour image."""
    stamps = range(STAMP, STAMP + 2 * SECOND * len(images), 2 * SECOND)
    return [
        item
        for stamp, image in zip(stamps, images, strict=True)
        for item in (frame.to_messages(stamp) | {ros.COLOUR: copy_with_stamp(image, stamp)}).items()
    ]


@pytest.fixture(scope="module")
def live_node(tmp_path_factory):
    cameras = routes.LiveNodeHarness.CAMERAS
    log = tmp_path_factory.mktemp("live") / "log"
    with (
        ros.run_node(log, routes.FAST_PARAMETERS | {"cameras": cameras}) as node,
        closing(ros.Listener([f"{name}/{ros.MASK}" for name in cameras])) as listener,
    ):
        yield routes.LiveNodeHarness(node, listener)


@pytest.fixture(params=["live", "bag"])
def label_images(request, room, live_node, tmp_path_factory):
    def label_images(images, expected_text=""):
        messages = build_frames(room.frame, images)
        if request.param == "live":
            return live_node.run(messages, {}, len(images), expected_text).masks
        result = routes.label_bag(tmp_path_factory.mktemp("bag"), messages, {})
        assert expected_text in result.log_text
        return result.masks

    return label_images


def test_hot_pixel_in_ten_bit_stream_does_not_change_mask(room, label_images):
    images = []
    for peak in (1023, 1024, 65535):
        pixels = room.frame.colour.astype("<u2") * 4
        pixels[0, 0] = peak
        images.append(make_raw_image(pixels, "rgb16"))
    first, *others = label_images(images)
    (expected,) = label_images([make_raw_image(room.frame.colour, "rgb8")])
    assert len(others) == 2 and all((mask == first).all() for mask in others)
    assert (first == expected).mean() > 0.99


def test_8uc3_is_read_as_bgr_with_warning(room, label_images):
    (mask,) = label_images([make_raw_image(room.frame.colour[..., ::-1], "8UC3")], "read as BGR")
    (expected,) = label_images([make_raw_image(room.frame.colour, "rgb8")])
    assert (mask == expected).all()


@pytest.mark.parametrize("encoding", ["bayer_rggb8", "yuv422"])
def test_colour_that_jpeg_transport_made_grey_is_read_as_grey(room, label_images, encoding):
    jpeg = encode_image(room.frame.colour[..., 1], "jpeg")
    image = make_compressed_image(f"{encoding}; jpeg compressed mono8", jpeg)
    (mask,) = label_images([image], f"converted {encoding} to greyscale")
    (expected,) = label_images([make_compressed_image("mono8; jpeg compressed mono8", jpeg)])
    assert (mask == expected).all()


def test_node_reads_kalibr_file(room, start_node, tmp_path):
    path = tmp_path / "camchain.yaml"
    path.write_text(
        f"cam0:\n  intrinsics: {[float(value) for value in room.frame.intrinsics]}\n"
        "  resolution: [640, 480]\n  distortion_model: radtan\n  distortion_coeffs: [0, 0, 0, 0]\n"
    )
    parameters = routes.FAST_PARAMETERS | {"calibration": str(path)}
    node, client, _ = start_node(parameters, inputs=(ros.DEPTH, ros.COLOUR))
    messages = room.frame.to_messages(STAMP)
    client.publish({topic: messages[topic] for topic in (ros.DEPTH, ros.COLOUR)})
    (expected,) = routes.label_bag(tmp_path, list(messages.items()), {}).masks
    assert (ros.to_array(client.receive(ros.MASK, STAMP, process=node)) == expected).mean() > 0.999


def build_stereo_messages(frame, variant):
    """Returns a rectified pair on `image_raw`, whose calibration `variant` selects."""
    fx, grey = frame.intrinsics[0], frame.colour[..., 1]
    columns = np.arange(640) + fx * BASELINE / (frame.depth / 1000)
    right = np.take_along_axis(grey, columns.round().astype(int).clip(0, 639), axis=1)
    infos = [copy.deepcopy(frame.to_messages(STAMP)[ros.CAMERA_INFO]) for _ in range(2)]
    if variant != "baseline in TF":
        infos[0 if variant == "OAK" else 1].p[3] = -fx * BASELINE
    if variant == "raw calibration":
        for info, row_offset in zip(infos, (4, -4), strict=True):
            info.distortion_model, info.d = "plumb_bob", array.array("d", [-0.3, 0.1, 0, 0, 0])
            info.k[5] += row_offset
    images = [ros.to_image(np.ascontiguousarray(side), STAMP) for side in (grey, right)]
    messages = [
        (topic, copy_with_stamp(message, STAMP, f"{topic.split('/')[0]}_optical"))
        for topic, message in zip(RAW_STEREO_TOPICS, infos + images, strict=True)
    ]
    link = TransformStamped(child_frame_id="right_optical")
    link.header.frame_id, link.transform.translation.x = "left_optical", BASELINE
    return [(routes.TF_STATIC, TFMessage(transforms=[link]))] * ("TF" in variant) + messages


def label_stereo_bag(directory, messages):
    directory.mkdir()
    options = routes.to_cli_options(routes.FAST_PARAMETERS | STEREO_PARAMETERS)
    bag = routes.write_bag(directory / "bag", messages)
    subprocess.run(
        ["scene_labeler", "label", bag, "--png", directory / "out", *options], check=True
    )
    return np.asarray(PilImage.open(directory / f"out/mask/{STAMP}.png"))


@pytest.mark.parametrize("variant", ["OAK", "baseline in TF", "raw calibration"])
def test_stereo_variant_gives_mask_of_standard_pair(room, tmp_path, variant):
    expected = label_stereo_bag(
        tmp_path / "standard", build_stereo_messages(room.frame, "standard")
    )
    messages = build_stereo_messages(room.frame, variant)
    assert (label_stereo_bag(tmp_path / "variant", messages) == expected).mean() > 0.999

    topics = {"left_topic": RAW_STEREO_TOPICS[2], "right_topic": RAW_STEREO_TOPICS[3]}
    parameters = routes.FAST_PARAMETERS | STEREO_PARAMETERS | topics
    with (
        ros.run_node(tmp_path / "log", parameters, executable="stereo_node") as node,
        closing(ros.Client(inputs=())) as client,
    ):
        client.wait_until_ready(node)
        harness = routes.LiveNodeHarness(node, client)
        for topic, message in messages:
            harness.publish(topic, message)
        mask = ros.to_array(client.receive(ros.MASK, STAMP, process=node))
    assert (mask == expected).mean() > 0.999


def test_images_that_arrive_long_after_their_camera_info_are_reported(room, start_node):
    parameters = routes.FAST_PARAMETERS | {"use_depth": False}
    node, client, _ = start_node(parameters, inputs=(ros.CAMERA_INFO, ros.COLOUR))
    intrinsics = tuple(value / 4 for value in room.frame.intrinsics)
    for index, delay in enumerate([0] * 4 + [0.6] * 3):
        assert "retransmitted" not in node.log_path.read_text()
        # Small images, which the middleware itself does not delay.
        colour = np.roll(room.frame.colour[::4, ::4], index, axis=1)
        stamp = STAMP + index * SECOND // 2
        messages = ros.Frame(colour, room.frame.depth, intrinsics).to_messages(stamp)
        client.publish({ros.CAMERA_INFO: messages[ros.CAMERA_INFO]})
        client.spin_for(delay)
        client.publish({ros.COLOUR: messages[ros.COLOUR]})
        client.receive(ros.MASK, stamp, process=node)
    client.wait_until(lambda: "retransmitted" in node.log_path.read_text(), "a warning", 15, node)
    assert "fastdds.xml" in node.log_path.read_text()
