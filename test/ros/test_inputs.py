"""Each driver variation gives the reference mask or a specific error, live and from a bag."""

import os
import subprocess
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import encoders
import numpy as np
import pytest
import ros_client as ros
import routes
from encoders import encode_image, make_compressed_image, make_raw_image
from geometry_msgs.msg import TransformStamped
from routes import SECOND, copy_with_stamp
from sensor_msgs.msg import RegionOfInterest
from tf2_msgs.msg import TFMessage

STAMP = 100 * SECOND
MS = 10**6
DEPTH_INFO = "depth_registered/camera_info"
DATA_DIRECTORY = Path(__file__).parents[2] / os.environ.get("SCENE_LABELER_DATA", "../shared/data")


@pytest.fixture(scope="module")
def live_node(tmp_path_factory):
    log = tmp_path_factory.mktemp("live") / "log"
    with (
        ros.run_node(
            log, routes.FAST_PARAMETERS | {"cameras": routes.LiveNodeHarness.CAMERAS}
        ) as node,
        closing(
            ros.Listener([f"{name}/{ros.MASK}" for name in routes.LiveNodeHarness.CAMERAS])
        ) as listener,
    ):
        yield routes.LiveNodeHarness(node, listener)
    assert node.popen.returncode == 0


def make_messages(frame, stamp=STAMP, **overrides):
    """Returns (topic, message) pairs. `info`, `depth` or `colour` replaces one; None omits it."""
    messages = frame.to_messages(stamp)
    for key, topic in [("info", ros.CAMERA_INFO), ("depth", ros.DEPTH), ("colour", ros.COLOUR)]:
        if key in overrides:
            messages[topic] = overrides[key] and copy_with_stamp(overrides[key], stamp)
    return [(topic, message) for topic, message in messages.items() if message]


def make_camera_info(frame, **fields):
    message = frame.to_messages(STAMP)[ros.CAMERA_INFO]
    for name, value in fields.items():
        setattr(message, name, value)
    return message


def make_static_tf(parent, child, quaternion, height=0.0):
    link = TransformStamped(child_frame_id=child)
    link.header.frame_id, link.transform.translation.z = parent, height
    rotation = link.transform.rotation
    rotation.x, rotation.y, rotation.z, rotation.w = map(float, quaternion)
    return routes.TF_STATIC, TFMessage(transforms=[link])


def rotate_frame(frame, quarter_turns):
    """Rotates the images and intrinsics anticlockwise by `quarter_turns` x 90 degrees."""
    for _ in range(quarter_turns):
        fx, fy, cx, cy = frame.intrinsics
        intrinsics = fy, fx, cy, frame.colour.shape[1] - 1 - cx
        frame = ros.Frame(np.rot90(frame.colour), np.rot90(frame.depth), intrinsics)
    return frame


def make_unregistered_messages(frame, frame_id):
    """Returns messages whose depth camera, in frame `frame_id`, is rotated by 180 degrees."""
    rotated = rotate_frame(frame, 2).to_messages(STAMP)
    depth = [(DEPTH_INFO, rotated[ros.CAMERA_INFO]), (ros.DEPTH, rotated[ros.DEPTH])]
    return [
        (topic, copy_with_stamp(message, STAMP, frame_id)) for topic, message in depth
    ] + make_messages(frame, depth=None)


def distort_image(frame, pixels):
    """Applies radial distortion with k1 = 0.15."""
    fx, fy, cx, cy = frame.intrinsics
    v, u = np.indices(pixels.shape[:2])
    distorted_ray = ray = np.stack([(u - cx) / fx, (v - cy) / fy])
    for _ in range(20):
        ray = distorted_ray / (1 + 0.15 * (ray**2).sum(0))
    return pixels[(ray[1] * fy + cy).round().astype(int), (ray[0] * fx + cx).round().astype(int)]


@dataclass
class InputCase:
    make_messages: object  # maps the reference frame to a list of (topic, message)
    parameters: dict = field(default_factory=dict)
    mask_count: int = 1
    min_agreement: float = 0.99
    expected_text: str = ""
    expected_mask: object = lambda frame, mask: mask


def make_rejected_case(expected_text, messages):
    return InputCase(messages, mask_count=0, expected_text=expected_text)


def with_depth(convert, encoding="16UC1"):
    return lambda frame: make_messages(frame, depth=make_raw_image(convert(frame.depth), encoding))


def with_info(**fields):
    return lambda frame: make_messages(frame, info=make_camera_info(frame, **fields))


def make_blank_case(levels):
    def make_blank_messages(frame):
        noise = np.random.default_rng(0).integers(*levels, frame.colour.shape, "u1")
        noise[7, 7] = 128  # a hot pixel
        return make_messages(frame, colour=make_raw_image(noise, "rgb8"))

    return InputCase(
        make_blank_messages,
        expected_text="image is blank",
        expected_mask=lambda _, mask: np.full_like(mask, 255),
    )


def add_holes(depth, *values):
    depth = depth.copy()
    for index, value in enumerate(values):
        depth[index::17, ::13] = value
    return depth


def with_depth_delay(delay):
    return lambda frame: (
        make_messages(frame, STAMP + delay, colour=None) + make_messages(frame, depth=None)
    )


def make_half_rate_messages(frame):
    colour_overrides = [{}, {"colour": None}]
    return [
        message
        for i in range(6)
        for message in make_messages(frame, STAMP + 33 * MS * i, **colour_overrides[i % 2])
    ]


def make_binned_roi_messages(frame):
    fx, fy, cx, cy = (2 * value for value in frame.intrinsics)
    height, width = frame.depth.shape
    region = RegionOfInterest(x_offset=100, y_offset=60, width=2 * width, height=2 * height)
    p = [fx, 0.0, cx + 100.5, 0.0, 0.0, fy, cy + 60.5, 0.0, 0.0, 0.0, 1.0, 0.0]
    return with_info(width=1600, height=1200, p=p, roi=region, binning_x=2, binning_y=2)(frame)


def make_upside_down_messages(frame):
    messages = [
        (topic, copy_with_stamp(message, STAMP, "inverted"))
        for topic, message in make_messages(rotate_frame(frame, 2))
    ]
    # Optical x is the vehicle's left, y is up and z is forward, then pitched down by 15 degrees.
    c, s = np.cos(np.radians(7.5)) / 2, np.sin(np.radians(7.5)) / 2
    return [make_static_tf("base_link", "inverted", [c + s, c + s, c - s, c - s]), *messages]


def make_distorted_messages(frame):
    distorted_frame = ros.Frame(
        distort_image(frame, frame.colour), distort_image(frame, frame.depth), frame.intrinsics
    )
    return with_info(distortion_model="plumb_bob", d=[0.15, 0.0, 0.0, 0.0, 0.0])(distorted_frame)


CASES = {
    "depth 30 ms late": InputCase(with_depth_delay(30 * MS)),
    "depth 700 ms late": make_rejected_case("0.700 s away", with_depth_delay(700 * MS)),
    "colour at half the rate": InputCase(make_half_rate_messages, mask_count=3),
    "backward clock jump": InputCase(
        lambda frame: make_messages(frame) + make_messages(frame, STAMP - 9 * SECOND), mask_count=2
    ),
    "0.2 mm depth units, configured": InputCase(
        with_depth(lambda depth: depth * 5), {"depth_scale": 0.0002}
    ),
    "0.11 mm depth units": InputCase(
        with_depth(lambda depth: depth * 9), min_agreement=0.8, expected_text="set depth_scale"
    ),
    "2 cm depth units": InputCase(
        with_depth(lambda depth: depth // 20), min_agreement=0.8, expected_text="implausible"
    ),
    "float millimetres": InputCase(
        with_depth(np.float32, "32FC1"), min_agreement=0.7, expected_text="float_depth_scale"
    ),
    "float millimetres, configured": InputCase(
        with_depth(np.float32, "32FC1"), {"float_depth_scale": 0.001}
    ),
    "0 and 65535": InputCase(
        with_depth(lambda depth: add_holes(depth, 0, 65535)), min_agreement=0.98
    ),
    "NaN and infinities": InputCase(
        with_depth(
            lambda depth: add_holes(np.float32(depth / 1000), np.nan, np.inf, -np.inf), "32FC1"
        ),
        min_agreement=0.98,
    ),
    "empty depth": InputCase(
        with_depth(np.zeros_like), min_agreement=0.85, expected_text="from colour alone"
    ),
    "8-bit depth": make_rejected_case(
        "8-bit depth visualization", with_depth(lambda depth: np.uint8(depth // 40), "mono8")
    ),
    "JPEG depth": make_rejected_case(
        "use compressedDepth",
        lambda frame: make_messages(
            frame,
            depth=make_compressed_image(
                "16UC1; jpeg compressed ", encode_image(np.uint8(frame.depth // 40), "jpeg")
            ),
        ),
    ),
    "truncated JPEG": make_rejected_case(
        "JPEG is truncated",
        lambda frame: make_messages(
            frame, colour=make_compressed_image("jpeg", encode_image(frame.colour, "jpeg")[:5000])
        ),
    ),
    "unknown codec": make_rejected_case(
        "'vp9'", lambda frame: make_messages(frame, colour=make_compressed_image("vp9", b"\0"))
    ),
    "unknown encoding": make_rejected_case(
        "'8SC3'", lambda frame: make_messages(frame, colour=make_raw_image(frame.colour, "8SC3"))
    ),
    "unregistered depth": make_rejected_case(
        "has no transform from 'apart'", lambda frame: make_unregistered_messages(frame, "apart")
    ),
    "unregistered depth, in TF": InputCase(
        lambda frame: [
            make_static_tf(ros.FRAME_ID, "beside", [0, 0, 1, 0]),
            *make_unregistered_messages(frame, "beside"),
        ]
    ),
    "unregistered depth, configured": InputCase(
        lambda frame: make_unregistered_messages(frame, "apart"),
        {"depth_transform": "0,0,0,0,0,1,0"},
    ),
    "only K": InputCase(with_info(p=[0.0] * 12)),
    "binned and cropped": InputCase(make_binned_roi_messages),
    "calibration aspect ratio mismatch": make_rejected_case(
        "calibration is for 1280x720", with_info(width=1280, height=720)
    ),
    "one CameraInfo": InputCase(
        lambda frame: make_messages(frame) + make_messages(frame, STAMP + 5 * SECOND, info=None),
        mask_count=2,
    ),
    "unrectified": InputCase(
        make_distorted_messages,
        {"rectified": "false"},
        min_agreement=0.95,
        expected_mask=distort_image,
    ),
    "rotated 90 degrees, configured": InputCase(
        lambda frame: make_messages(rotate_frame(frame, 1)),
        {"rotation": "90"},
        expected_mask=lambda _, m: np.rot90(m),
    ),
    "rotated 90 degrees": InputCase(
        lambda frame: make_messages(rotate_frame(frame, 1)),
        {"rotation": "auto"},
        expected_text="set rotation to 90",
        expected_mask=lambda _, m: np.rot90(m),
    ),
    "upside down, in TF": InputCase(
        make_upside_down_messages,
        {"rotation": "auto"},
        min_agreement=0.96,
        expected_mask=lambda _, m: np.rot90(m, 2),
    ),
    "covered lens": make_blank_case((0, 14)),
    "overexposed": make_blank_case((250, 256)),
    "frozen": InputCase(
        lambda frame: [m for i in range(4) for m in make_messages(frame, STAMP + i * 99 * MS)],
        mask_count=4,
        expected_text="frozen",
    ),
}


@pytest.fixture(scope="module")
def reference_mask(room, tmp_path_factory):
    return routes.label_bag(tmp_path_factory.mktemp("ref"), make_messages(room.frame), {}).masks[0]


@pytest.mark.parametrize("route", ["live", "bag"])
@pytest.mark.parametrize("name", CASES)
def test_input_case_gives_expected_masks_and_diagnostic(
    name, route, room, reference_mask, live_node, tmp_path
):
    case = CASES[name]
    messages = case.make_messages(room.frame)
    if route == "live":
        result = live_node.run(messages, case.parameters, case.mask_count, case.expected_text)
    else:
        result = routes.label_bag(tmp_path, messages, case.parameters)
        assert case.expected_text or "warning" not in result.log_text
    assert case.expected_text in result.log_text
    assert len(result.masks) == case.mask_count
    for mask in result.masks:
        assert (mask == case.expected_mask(room.frame, reference_mask)).mean() >= case.min_agreement


@pytest.fixture(scope="module", params=["generated", "real"])
def sample_frame(request, room, tmp_path_factory):
    if request.param == "generated":
        return room.frame
    if not (DATA_DIRECTORY / "tum_fr1_rpy").is_dir():
        pytest.skip(f"there is no {DATA_DIRECTORY}/tum_fr1_rpy (set SCENE_LABELER_DATA)")
    directory = tmp_path_factory.mktemp("tum")
    subprocess.run(
        ["scene_labeler", "import", "tum", DATA_DIRECTORY / "tum_fr1_rpy", directory / "bag"],
        check=True,
    )
    return ros.capture_frames(directory / "bag", 16, directory / "log")[0]


@pytest.mark.parametrize("route", ["live", "bag"])
def test_every_encoding_gives_the_same_mask(route, sample_frame, live_node, tmp_path_factory):
    """Prints the pixel agreement of each encoding with `pytest -s`."""
    grey, size = sample_frame.colour[..., 1], {"input_size": "default"}
    as_grey = {"colour": make_raw_image(np.dstack([grey] * 3), "rgb8")}
    groups = [  # (input name, encoded variants, reference overrides, minimum agreement)
        ("colour", encoders.encode_lossless_colour(sample_frame.colour), {}, 0.99),
        ("colour", encoders.encode_lossy_colour(sample_frame.colour), {}, 0.95),
        ("colour", encoders.encode_lossless_grey(grey), as_grey, 0.99),
        ("depth", encoders.encode_depth_variants(sample_frame.depth), {}, 0.99),
    ]

    def label_frames(overrides):
        frames = [
            make_messages(sample_frame, STAMP + 2 * i * SECOND, **override)
            for i, override in enumerate(overrides)
        ]
        messages = [message for frame in frames for message in frame]
        if route == "live":
            return live_node.run(messages, size, len(frames)).masks
        return routes.label_bag(tmp_path_factory.mktemp("variants"), messages, size).masks

    failures = {}
    for input_name, variants, reference, min_agreement in groups:
        (expected,) = label_frames([reference])
        for message_type in {type(variant) for variant in variants.values()}:
            names = [name for name, variant in variants.items() if type(variant) is message_type]
            for name, mask in zip(
                names, label_frames([{input_name: variants[name]} for name in names]), strict=True
            ):
                print(f"{route}, {name}: {(mask == expected).mean():.2%}")
                failures |= (
                    {name: (mask == expected).mean()}
                    if (mask == expected).mean() < min_agreement
                    else {}
                )
    assert not failures
