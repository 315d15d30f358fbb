"""Encodes images in the formats of camera drivers and image_transport plugins."""

import array
import io
import struct

import numpy as np
from PIL import Image as PilImage
from sensor_msgs.msg import CompressedImage, Image


def make_raw_image(pixels, encoding, padding=0, step=None, height=None):
    """Wraps `pixels` in an Image. Its first axis is the row, and its byte order is preserved."""
    rows = np.ascontiguousarray(pixels).view("u1").reshape(len(pixels), -1)
    rows = np.pad(rows, [(0, 0), (0, padding)], constant_values=99)
    return Image(
        height=height or len(pixels),
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=pixels.dtype.str[0] in ">|",  # as some drivers set it on 8-bit images
        step=rows.shape[1] if step is None else step,
        data=array.array("B", rows.tobytes()),
    )


def encode_image(pixels, codec):
    buffer = io.BytesIO()
    PilImage.fromarray(np.ascontiguousarray(pixels)).save(buffer, codec, quality=95)
    return buffer.getvalue()


def make_compressed_image(image_format, data):
    return CompressedImage(format=image_format, data=array.array("B", data))


def encode_rvl(values):
    numbers, previous = [], 0
    flat = values.ravel().astype(int)
    runs = np.split(flat, np.flatnonzero(np.diff(flat > 0)) + 1)
    runs = [[], *runs] if flat[0] else runs
    for zeros, readings in zip(runs[::2], [*runs[1::2], []], strict=False):
        numbers += [len(zeros), len(readings)]
        for reading in map(int, readings):
            numbers.append(
                2 * (reading - previous) if reading >= previous else 2 * (previous - reading) - 1
            )
            previous = reading
    nibbles = ""
    for number in numbers:
        while number > 7:
            nibbles, number = nibbles + f"{number & 7 | 8:x}", number >> 3
        nibbles += f"{number:x}"
    words = [
        int(nibbles[offset : offset + 8].ljust(8, "0"), 16) for offset in range(0, len(nibbles), 8)
    ]
    return struct.pack(f"<{2 + len(words)}I", *values.shape[::-1], *words)


def encode_compressed_depth(depth_mm, encoding, codec):
    a, b, values = 10100.0, -1009.0, depth_mm
    if encoding == "32FC1":
        inverse = a / (np.maximum(depth_mm, 1) / 1000) + b
        values = np.where((depth_mm > 0) & (inverse > 0), inverse, 0).astype("u2")
    payload = encode_rvl(values) if codec == "rvl" else encode_image(values, "png")
    image_format = f"{encoding}; compressedDepth {codec}".strip()
    return make_compressed_image(image_format, struct.pack("<iff", 0, a, b) + payload)


def make_bayer_mosaic(rgb, pattern):
    channels = np.array(["rgb".index(letter) for letter in pattern]).reshape(2, 2)
    rows, columns = np.indices(rgb.shape[:2])
    return rgb[rows, columns, channels[rows % 2, columns % 2]]


def encode_yuv(rgb, encoding):
    """BT.601, studio range."""
    matrix = [[0.257, 0.504, 0.098], [-0.148, -0.291, 0.439], [0.439, -0.368, -0.071]]
    levels = rgb @ np.transpose(matrix) + [16.5, 128.5, 128.5]
    (height, width), y = rgb.shape[:2], levels[..., 0]
    step_y, step_x = {"nv12": (2, 2), "nv21": (2, 2), "nv24": (1, 1)}.get(encoding, (1, 2))
    chroma = (
        levels[..., 1:].reshape(height // step_y, step_y, width // step_x, step_x, 2).mean((1, 3))
    )
    chroma = (chroma[..., ::-1] if encoding == "nv21" else chroma).reshape(-1, width)
    if encoding.startswith("nv"):
        return make_raw_image(np.vstack([y, chroma]).astype("u1"), encoding, height=height)
    pairs = [chroma, y] if encoding in ("yuv422", "uyvy") else [y, chroma]
    return make_raw_image(np.dstack(pairs).astype("u1"), encoding, padding=4)


def encode_lossless_colour(rgb):
    rgba = np.pad(rgb, [(0, 0), (0, 0), (0, 1)], constant_values=255)
    orders = {"rgb": rgb, "bgr": rgb[..., ::-1], "rgba": rgba, "bgra": rgba[..., [2, 1, 0, 3]]}
    return {
        **{f"{name}8": make_raw_image(pixels, f"{name}8") for name, pixels in orders.items()},
        **{
            f"{name}16": make_raw_image(pixels.astype("<u2") << 8, f"{name}16")
            for name, pixels in orders.items()
        },
        "rgb16, big-endian": make_raw_image((rgb.astype("u2") << 8).astype(">u2"), "rgb16"),
        "16UC3, 12 bits": make_raw_image(rgb[..., ::-1].astype("<u2") << 4, "16UC3"),
        "padded rows": make_raw_image(rgb, "rgb8", padding=13),
        "step 0": make_raw_image(rgb, "rgb8", step=0),
        "png": make_compressed_image("rgb8; png compressed bgr8", encode_image(rgb, "png")),
        "tiff of bgr8": make_compressed_image("bgr8; tiff compressed ", encode_image(rgb, "tiff")),
        "tiff of rgb8": make_compressed_image(
            "rgb8; tiff compressed ", encode_image(rgb[..., ::-1], "tiff")
        ),
    }


def encode_lossy_colour(rgb):
    mosaics = {name: make_bayer_mosaic(rgb, name) for name in ("rggb", "bggr", "gbrg", "grbg")}
    names = ("yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21", "nv24")
    return {
        **{name: encode_yuv(rgb, name) for name in names},
        **{
            f"bayer_{name}8": make_raw_image(pixels, f"bayer_{name}8")
            for name, pixels in mosaics.items()
        },
        "bayer_gbrg16": make_raw_image(mosaics["gbrg"].astype("<u2") << 8, "bayer_gbrg16"),
        "png of Bayer": make_compressed_image(
            "bayer_bggr8; png compressed ", encode_image(mosaics["bggr"], "png")
        ),
        "jpeg": make_compressed_image("rgb8; jpeg compressed bgr8", encode_image(rgb, "jpeg")),
        "jpeg without a source encoding": make_compressed_image("jpeg", encode_image(rgb, "jpeg")),
    }


def encode_lossless_grey(grey):
    return {
        "mono8": make_raw_image(grey, "mono8"),
        "8UC1": make_raw_image(grey, "8UC1"),
        "mono16": make_raw_image(grey.astype("<u2") << 8, "mono16"),
        "png of mono8": make_compressed_image("mono8; png compressed ", encode_image(grey, "png")),
    }


def encode_depth_variants(depth_mm):
    depth_m = np.where(depth_mm > 0, depth_mm / 1000, np.nan)
    return {
        "depth as mono16": make_raw_image(depth_mm, "mono16"),
        "16UC1, big-endian and padded": make_raw_image(depth_mm.astype(">u2"), "16UC1", padding=6),
        "32FC1": make_raw_image(depth_m.astype("<f4"), "32FC1"),
        "32FC1, big-endian": make_raw_image(depth_m.astype(">f4"), "32FC1"),
        "64FC1": make_raw_image(depth_m, "64FC1"),
        "png of 16UC1": make_compressed_image(
            "16UC1; png compressed ", encode_image(depth_mm, "png")
        ),
        **{
            f"{encoding}; compressedDepth {codec}": encode_compressed_depth(
                depth_mm, encoding, codec
            )
            for encoding in ("16UC1", "32FC1")
            for codec in ("", "png", "rvl")
        },
    }
