"""Topic names of the nodes, and conversions between their messages and NumPy arrays."""

# rclpy is only partly annotated.
# mypy: allow-untyped-calls

from __future__ import annotations

import array
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rclpy.serialization import serialize_message
from scene_labeler.msg import FrameStats
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from std_msgs.msg import Header
from vision_msgs.msg import LabelInfo

COLOUR = "rgb/image_rect_color"
CAMERA_INFO = "rgb/camera_info"
DEPTH = "depth_registered/image_rect"
LEFT, LEFT_INFO = "left/image_rect_color", "left/camera_info"
RIGHT, RIGHT_INFO = "right/image_rect_color", "right/camera_info"
STEREO_INPUTS = (LEFT_INFO, RIGHT_INFO, LEFT, RIGHT)
MASK = "semantic/mask"
CONFIDENCE = "semantic/confidence"
OVERLAY = "semantic/overlay"
HHA = "semantic/hha"
FORECAST_MASK = "semantic/forecast/mask"
FORECAST_CONFIDENCE = "semantic/forecast/confidence"
FORECAST_OVERLAY = "semantic/forecast/overlay"
STATS = "semantic/stats"
LABEL_INFO = "semantic/label_info"
GROUND_TRUTH_LABEL_INFO = "ground_truth/label_info"
FRAME_ID = "camera_optical_frame"

_ENCODINGS = {  # (NumPy dtype, channel count); to_image uses the first matching encoding
    "rgb8": ("u1", 3),
    "bgr8": ("u1", 3),
    "mono8": ("u1", 1),
    "16UC1": ("u2", 1),
    "mono16": ("u2", 1),
    "32FC1": ("f4", 1),
}


@dataclass(frozen=True)
class Frame:
    """One RGB-D frame."""

    colour: NDArray[Any]  # height x width x 3, uint8, RGB
    depth: NDArray[Any]  # height x width, uint16 millimetres or float32 metres
    intrinsics: tuple[float, float, float, float]  # fx, fy, cx, cy

    def to_messages(self, stamp_ns: int) -> dict[str, Any]:
        """Returns the frame's messages, keyed by topic."""
        fx, fy, cx, cy = map(float, self.intrinsics)
        height, width = self.colour.shape[:2]
        info = CameraInfo(header=_make_header(stamp_ns), height=height, width=width)
        info.k = [fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0]
        info.r = np.eye(3).ravel().tolist()
        info.p = [fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0]
        return {
            CAMERA_INFO: info,
            DEPTH: to_image(self.depth, stamp_ns),
            COLOUR: to_image(self.colour, stamp_ns),
        }

    def serialise(self, stamp_ns: int) -> dict[str, bytes]:
        """Returns the frame's messages as CDR bytes, which are faster to publish."""
        return {
            topic: serialize_message(message)
            for topic, message in self.to_messages(stamp_ns).items()
        }


@dataclass(frozen=True)
class SerialisedFrame:
    """The serialised messages of one RGB-D or stereo frame."""

    cdr_by_topic: dict[str, bytes]

    def serialise(self, stamp_ns: int) -> dict[str, bytes]:
        """Returns the messages with their stamp, after the 4-byte CDR header, set to `stamp_ns`."""
        stamp = struct.pack("<iI", *divmod(stamp_ns, 10**9))
        return {topic: data[:4] + stamp + data[12:] for topic, data in self.cdr_by_topic.items()}


def get_message_type(topic: str) -> Any:
    """Returns the message type for the last component of the topic name."""
    types = {
        "camera_info": CameraInfo,
        "compressed": CompressedImage,
        "compressedDepth": CompressedImage,
        "label_info": LabelInfo,
        "points": PointCloud2,
        "stats": FrameStats,
    }
    return types.get(topic.rpartition("/")[2], Image)


def _make_header(stamp_ns: int) -> Any:
    header = Header(frame_id=FRAME_ID)
    header.stamp.sec, header.stamp.nanosec = divmod(stamp_ns, 10**9)
    return header


def to_image(pixels: NDArray[Any], stamp_ns: int) -> Any:
    """Returns an Image. The dtype and channel count select rgb8, mono8, 16UC1 or 32FC1."""
    height, width, channels = np.atleast_3d(pixels).shape
    layout = pixels.dtype.str.lstrip("<|"), channels
    encodings = [name for name, encoding_layout in _ENCODINGS.items() if encoding_layout == layout]
    if not encodings:
        raise ValueError(f"no encoding has {channels} channels of {pixels.dtype}")
    image = Image(header=_make_header(stamp_ns), height=height, width=width, encoding=encodings[0])
    image.step = pixels.nbytes // height
    image.data = array.array("B", pixels.tobytes())
    return image


def to_array(image: Any) -> NDArray[Any]:
    """Returns an Image's pixels as height x width, or height x width x 3 in RGB order."""
    if image.encoding not in _ENCODINGS:
        raise ValueError(
            f"expected an encoding among {', '.join(_ENCODINGS)}, found {image.encoding}"
        )
    dtype, channels = _ENCODINGS[image.encoding]
    rows = np.frombuffer(image.data, (">" if image.is_bigendian else "<") + dtype)
    pixels = rows.reshape(image.height, -1)[:, : image.width * channels].astype(dtype)
    if channels == 1:
        return pixels
    pixels = pixels.reshape(image.height, image.width, channels)
    return pixels[..., ::-1] if image.encoding == "bgr8" else pixels
