"""H.264 and H.265 in each message type give the masks of their pictures, live and from a bag."""

import array
import shutil
import subprocess
from contextlib import closing

import numpy as np
import pytest
import ros_client as ros
import routes
from encoders import make_compressed_image
from PIL import Image as PilImage
from routes import SECOND, copy_with_stamp

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="there is no ffmpeg command")

FRAME_COUNT = 40
STAMPS = [100 * SECOND + index * SECOND // 30 for index in range(FRAME_COUNT)]
# The encoder, and the access unit delimiter with which it starts each picture.
ENCODERS = {"h264": ("x264", b"\0\0\0\1\x09"), "hevc": ("x265", b"\0\0\0\1\x46")}


def shift_frame(frame, index):
    colour, depth = (np.roll(image, 2 * index, axis=1) for image in (frame.colour, frame.depth))
    return ros.Frame(colour, depth, frame.intrinsics)


def encode_packets(frames, codec):
    """Only the first packet is a keyframe, so the last picture depends on every packet."""
    encoder, delimiter = ENCODERS[codec]
    command = (
        f"ffmpeg -v error -f rawvideo -pix_fmt rgb24 -s 640x480 -i - -c:v lib{encoder} "
        f"-preset ultrafast -pix_fmt yuv420p -{encoder}-params aud=1:bframes=0:scenecut=0:qp=10 "
        f"-f {codec} -"
    )
    pixels = b"".join(frame.colour.tobytes() for frame in frames)
    stream = subprocess.run(command.split(), input=pixels, capture_output=True, check=True).stdout
    leading, *units = stream.split(delimiter)
    packets = [delimiter + unit for unit in units]
    return (
        [leading + packets[0], *packets[1:]] if len(packets) == len(frames) else [leading, *packets]
    )


def build_message(type_name, codec, data, stamp):
    header = copy_with_stamp(make_compressed_image("", b""), stamp).header
    if type_name == "CompressedImage":
        return copy_with_stamp(make_compressed_image(codec, data), stamp)
    data = array.array("B", data)
    if type_name == "CompressedVideo":
        message_type = pytest.importorskip("foxglove_msgs.msg").CompressedVideo
        return message_type(
            timestamp=header.stamp, frame_id=header.frame_id, data=data, format=codec
        )
    message_type = pytest.importorskip("ffmpeg_image_transport_msgs.msg").FFMPEGPacket
    return message_type(header=header, width=640, height=480, encoding=codec, pts=stamp, data=data)


@pytest.mark.parametrize(
    ("type_name", "codec", "colour_topic", "suffix"),
    [
        ("CompressedImage", "h264", ros.COLOUR, "/compressed"),
        ("CompressedVideo", "hevc", "rgb/video", ""),
        ("FFMPEGPacket", "h264", ros.COLOUR, "/ffmpeg"),
    ],
)
def test_video_gives_mask_of_raw_image(room, tmp_path, type_name, codec, colour_topic, suffix):
    frames = [shift_frame(room.frame, index) for index in range(FRAME_COUNT)]
    messages = []
    for frame, data, stamp in zip(frames, encode_packets(frames, codec), STAMPS, strict=True):
        raw = ros.Frame(frame.colour, frame.depth[::4, ::4], frame.intrinsics).to_messages(stamp)
        messages += [(topic, raw[topic]) for topic in (ros.CAMERA_INFO, ros.DEPTH)]
        messages.append((colour_topic + suffix, build_message(type_name, codec, data, stamp)))
    (expected,) = routes.label_bag(tmp_path, list(raw.items()), {}).masks

    # write_bag appends /compressed to the topic of a CompressedImage.
    entries = [(topic.removesuffix("/compressed"), message) for topic, message in messages]
    bag = routes.write_bag(tmp_path / "video", entries)
    options = routes.to_cli_options(routes.FAST_PARAMETERS)
    subprocess.run(["scene_labeler", "label", bag, "--png", tmp_path / "out", *options], check=True)
    assert len(list((tmp_path / "out/mask").iterdir())) == FRAME_COUNT
    mask = np.asarray(PilImage.open(tmp_path / f"out/mask/{STAMPS[-1]}.png"))
    assert (mask == expected).mean() > 0.97

    parameters = routes.FAST_PARAMETERS | {"colour_topic": colour_topic}
    with (
        ros.run_node(tmp_path / "log", parameters) as node,
        closing(ros.Client(inputs=())) as client,
    ):
        client.wait_until_ready(node)
        publishers = {
            topic: client.node.create_publisher(type(message), topic, 100)
            for topic, message in messages[:3]
        }
        for topic, publisher in publishers.items():
            client.wait_until(publisher.get_subscription_count, topic, 30, node)
        client.spin_for(0.5)
        for topic, message in messages:  # a burst, so that the node skips frames
            publishers[topic].publish(message)
        mask = ros.to_array(client.receive(ros.MASK, STAMPS[-1], process=node))
        assert len(client.received_messages[ros.MASK]) < FRAME_COUNT
    assert (mask == expected).mean() > 0.97
