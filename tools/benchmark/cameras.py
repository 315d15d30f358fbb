"""The benchmark's input frames, encoded for each --input mode."""

# rclpy is only partly annotated.
# mypy: allow-untyped-calls

from __future__ import annotations

import array
import copy
import io
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from rclpy.serialization import serialize_message
from ros_client import (
    CAMERA_INFO,
    COLOUR,
    DEPTH,
    Frame,
    SerialisedFrame,
    capture_frames,
    capture_stereo_frames,
)
from sensor_msgs.msg import CompressedImage

BAG_FRAME_COUNT = 8
# Node parameters required by each input mode.
INPUT_MODES: dict[str, dict[str, object]] = {
    "raw": {},
    "compressed": {"use_compressed": True},
    "unrectified": {"rectified": False},
    "unregistered": {"depth_transform": "0.015,0,0,0,0,0,1"},
    "turned": {"rotation": 90},
}


def generate_bag(stereo: bool, size: str | None, directory: Path) -> Path:
    bag, scene = directory / "bag", "street" if stereo else "room"
    command = ["scene_labeler", "synth", scene, str(bag), "--frames", str(BAG_FRAME_COUNT)]
    subprocess.run(command + (["--size", size] if size else []), check=True, stdout=sys.stderr)
    return bag


def load_frames(bag: Path, stereo: bool, directory: Path) -> Sequence[Frame | SerialisedFrame]:
    return (capture_stereo_frames if stereo else capture_frames)(
        bag, BAG_FRAME_COUNT, directory / "play.log"
    )


def encode_frame(input_mode: str, frame: Frame | SerialisedFrame) -> SerialisedFrame:
    """Encodes `frame` for timing only: the pixels are not distorted, unregistered or rotated."""
    if isinstance(frame, SerialisedFrame):
        return frame
    messages = frame.to_messages(0)
    if input_mode == "compressed":
        header = messages.pop(COLOUR).header
        del messages[DEPTH]
        encoded_images = {
            f"{COLOUR}/compressed": (
                "rgb8; jpeg compressed bgr8",
                _encode_image(frame.colour, "jpeg"),
            ),
            f"{DEPTH}/compressedDepth": (
                "16UC1; compressedDepth png",
                bytes(12) + _encode_image(frame.depth, "png"),
            ),
        }
        for topic, (image_format, data) in encoded_images.items():
            messages[topic] = CompressedImage(
                header=header, format=image_format, data=array.array("B", data)
            )
    elif input_mode == "unrectified":
        messages[CAMERA_INFO].distortion_model = "plumb_bob"
        messages[CAMERA_INFO].d = [-0.1, 0.01, 0.0, 0.0, 0.0]
    elif input_mode == "unregistered":
        info = copy.deepcopy(messages[CAMERA_INFO])
        info.header.frame_id = messages[DEPTH].header.frame_id = "depth_optical_frame"
        messages = {"depth_registered/camera_info": info, **messages}
    return SerialisedFrame(
        {topic: serialize_message(message) for topic, message in messages.items()}
    )


def _encode_image(pixels: NDArray[Any], codec: str) -> bytes:
    from PIL import Image  # imported lazily: the soak test runs without Pillow

    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, codec, quality=95)
    return buffer.getvalue()
