"""Drives the nodes from outside, through rclpy, for the tests and the benchmark."""

from .client import Client, Listener, grab_frames
from .dds import keep_dds_local, write_loopback_profile
from .messages import (
    CAMERA_INFO,
    COLOUR,
    CONFIDENCE,
    DEPTH,
    FRAME_ID,
    HHA,
    LEFT,
    LEFT_INFO,
    MASK,
    OVERLAY,
    RIGHT,
    RIGHT_INFO,
    STATS,
    TRUE_LABEL_INFO,
    Frame,
    to_array,
    to_image,
)
from .processes import Process, running, running_node

__all__ = [
    "CAMERA_INFO",
    "COLOUR",
    "CONFIDENCE",
    "DEPTH",
    "FRAME_ID",
    "HHA",
    "LEFT",
    "LEFT_INFO",
    "MASK",
    "OVERLAY",
    "RIGHT",
    "RIGHT_INFO",
    "STATS",
    "TRUE_LABEL_INFO",
    "Client",
    "Frame",
    "Listener",
    "Process",
    "grab_frames",
    "keep_dds_local",
    "running",
    "running_node",
    "to_array",
    "to_image",
    "write_loopback_profile",
]
