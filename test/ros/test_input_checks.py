"""Faulty streams, stamps and poses: which outputs are withheld, live and from a bag."""

import json
import subprocess
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

import numpy as np
import pytest
import ros_client as ros
import routes
from PIL import Image as PilImage
from rclpy.serialization import deserialize_message
from routes import SECOND, copy_with_stamp
from sensor_msgs.msg import CameraInfo, Image, Imu, PointCloud2
from test_inputs import make_messages, make_static_tf, rotate_frame

POINTS, TF, IMU = "semantic/points", "/tf", "imu/data"
PERIOD = SECOND // 10
START = 100 * SECOND
HEIGHT = 1.3


def make_mounting(child, pitch_degrees=15, is_optical=True, height=HEIGHT):
    c, s = np.cos(np.radians(pitch_degrees) / 2), np.sin(np.radians(pitch_degrees) / 2)
    quaternion = np.array([-c - s, c + s, s - c, c - s]) / 2 if is_optical else [0, s, 0, c]
    return make_static_tf("base_footprint", child, quaternion, height)


def make_video(frames, frame_id=ros.FRAME_ID, period=PERIOD, start=START, **overrides):
    return [
        (topic, copy_with_stamp(message, start + index * period, frame_id))
        for index, frame in enumerate(frames)
        for topic, message in make_messages(frame, **overrides)
    ]


def shift_frame(frame, colour_pixels, depth_pixels):
    colour, depth = (np.roll(frame.colour, colour_pixels, 1), np.roll(frame.depth, depth_pixels, 1))
    return replace(frame, colour=colour, depth=depth)


def make_units_change(frame):
    depths = [np.float32(frame.depth * scale) for scale in (0.001, 0.001, 1, 1)]
    return make_video([replace(frame, depth=depth) for depth in depths])


def with_constant_stamp(stamp):
    """The frames are small, because a retransmission of a large one would delay its arrival."""

    def make_constant_video(frame):
        small = ros.Frame(frame.colour[::4, ::4], frame.depth[::4, ::4], (131, 131, 80, 60))
        frames = [shift_frame(small, 20 * index, 20 * index) for index in range(3)]
        return make_video(frames, period=0, start=stamp)

    return make_constant_video


def make_driving_frozen_camera(frame):
    messages = [make_mounting("driven_optical")]
    for index in range(5):
        _, odometry = make_static_tf("odom", "base_footprint", [0, 0, 0, 1])
        header = odometry.transforms[0].header
        header.stamp.sec, header.stamp.nanosec = divmod(START + index * PERIOD, SECOND)
        odometry.transforms[0].transform.translation.x = index / 10
        messages += [
            (TF, odometry),
            *make_video([frame], "driven_optical", start=START + index * PERIOD),
        ]
    return messages


def make_relative_imu(frame):
    imu = copy_with_stamp(Imu(), START, "imu_link")
    imu.orientation.x, imu.linear_acceleration.z = 0.001, -9.81
    mountings = [
        make_mounting("imu_optical"),
        make_static_tf("base_footprint", "imu_link", [1, 0, 0, 0]),
    ]
    return [*mountings, (IMU, imu), *make_video([frame], "imu_optical")]


def make_depth_in_body_frame(frame):
    mountings = [make_mounting("colour_optical"), make_mounting("range_finder", is_optical=False)]
    return [
        *mountings,
        *make_video([frame], "range_finder", colour=None, info=None),
        *make_video([frame], "colour_optical", depth=None),
    ]


def make_flipped_by_driver(frame):
    c, s = np.cos(np.radians(7.5)) / 2, np.sin(np.radians(7.5)) / 2
    mounting = make_static_tf(
        "base_footprint", "flipped_optical", [c + s, c + s, c - s, c - s], HEIGHT
    )
    return [mounting, *make_video([frame], "flipped_optical")]


@dataclass
class CheckCase:
    make_messages: object  # maps the reference frame to a list of (topic, message)
    outputs: str  # for each frame: "p" for a mask and points, "m" for a mask, "-" for neither
    level: str
    expected_text: str
    min_agreement: float = 0.0  # of the first mask with the reference mask


CASES = {
    "depth units change": CheckCase(make_units_change, "ppmm", "error", "float_depth_scale"),
    "frozen depth": CheckCase(
        lambda frame: make_video([shift_frame(frame, 80 * i, 0) for i in range(3)]),
        "pmm",
        "error",
        "the depth image is frozen",
    ),
    "frozen camera that drives": CheckCase(
        make_driving_frozen_camera, "pp---", "error", "the colour image is frozen"
    ),
    "simulator at rest": CheckCase(
        lambda frame: make_video([frame] * 5), "ppppp", "warning", "simulation at rest", 0.99
    ),
    "intrinsics of another resolution": CheckCase(
        lambda frame: make_video([replace(frame, intrinsics=(277, 277, 160, 120))]),
        "m",
        "error",
        "principal point (160, 120)",
        0.85,
    ),
    "uncalibrated": CheckCase(
        lambda frame: make_video([frame], info=CameraInfo()), "m", "warning", "not calibrated", 0.85
    ),
    "zero stamps": CheckCase(with_constant_stamp(0), "ppp", "warning", "paired by arrival"),
    "repeated stamp": CheckCase(with_constant_stamp(START), "ppp", "warning", "paired by arrival"),
    "body frame": CheckCase(
        lambda frame: [
            make_mounting("camera_link", is_optical=False),
            *make_video([frame], "camera_link"),
        ],
        "p",
        "ok",
        "is a body frame",
        0.96,
    ),
    "depth in a body frame": CheckCase(make_depth_in_body_frame, "p", "ok", "1.30 m by TF", 0.96),
    "relative IMU": CheckCase(make_relative_imu, "p", "warning", "orientation is overruled", 0.96),
    "flipped by the driver": CheckCase(
        make_flipped_by_driver, "p", "warning", "set rotation to 0", 0.96
    ),
    "upside down": CheckCase(
        lambda frame: make_video([rotate_frame(frame, 2)]), "p", "warning", "set rotation to 180"
    ),
    "wrong height in TF": CheckCase(
        lambda frame: [
            make_mounting("low_optical", height=0.4),
            *make_video([frame], "low_optical"),
        ],
        "p",
        "warning",
        "but 0.40 m by TF",
    ),
}
PARAMETERS = {"input_size": "252x196", "rotation": "auto"}


class LiveCamera:
    """Publishes one frame at a time, and keeps the outputs in order of arrival."""

    def __init__(self, node, listener):
        self.harness, self.listener = routes.LiveNodeHarness(node, listener), listener
        self.masks, self.clouds = [], []
        listener.node.create_subscription(Image, ros.MASK, self.masks.append, 10)
        listener.node.create_subscription(PointCloud2, POINTS, self.clouds.append, 10, raw=True)
        listener.spin_for(1)

    def get_status(self):
        return self.harness.diagnostics["rgbd_node: camera"]

    def wait_until(self, predicate, description):
        self.listener.wait_until(predicate, description, 60, self.harness.node)

    def count_finished(self):
        status = self.get_status()
        return sum(int(status[key]) for key in status if key.startswith(("published", "dropped")))

    def run(self, messages):
        """Returns the outputs of each frame, in the notation of CheckCase."""
        self.masks.clear()
        self.clouds.clear()
        outputs = ""
        for topic, message in messages:
            self.harness.connect(topic, message)
        for topic, message in messages:
            finished_count, counts = (self.count_finished(), (len(self.masks), len(self.clouds)))
            self.harness.publish(topic, message)
            if topic == ros.COLOUR:
                self.wait_until(lambda n=finished_count: self.count_finished() > n, "the frame")
                self.listener.spin_for(0.5)
                outputs += "-mp"[len(self.masks) + len(self.clouds) - sum(counts)]
            elif topic != ros.DEPTH:
                self.listener.spin_for(0.1)
        return outputs

    def has_finding(self, level, text):
        return any(
            key.startswith(level) and text in value for key, value in self.get_status().items()
        )

    def get_points(self):
        cloud = deserialize_message(self.clouds[-1], PointCloud2)
        return np.frombuffer(cloud.data, "f4").reshape(cloud.height, cloud.width, 5)[..., :3]


def assert_agreement(case, mask, reference_mask):
    assert not case.min_agreement or (mask == reference_mask).mean() >= case.min_agreement


@pytest.fixture
def start_camera(tmp_path):
    with ExitStack() as stack:

        def start_camera(parameters):
            node = stack.enter_context(ros.run_node(tmp_path / "log", PARAMETERS | parameters))
            return LiveCamera(node, stack.enter_context(closing(ros.Listener([]))))

        yield start_camera


@pytest.fixture(scope="module")
def reference_mask(room, tmp_path_factory):
    return routes.label_bag(tmp_path_factory.mktemp("ref"), make_messages(room.frame), {}).masks[0]


@pytest.mark.parametrize("name", CASES)
def test_live_node_withholds_outputs_and_names_the_fault(name, room, reference_mask, start_camera):
    # max_skew allows for a slow client in the first pair without stamps.
    case, camera = CASES[name], start_camera({"max_skew": 0.9})
    messages = case.make_messages(room.frame)
    assert camera.run(messages) == case.outputs
    assert camera.has_finding(case.level, case.expected_text), camera.get_status()
    assert_agreement(case, ros.to_array(camera.masks[0]), reference_mask)
    if name == "upside down":
        assert (ros.to_array(camera.masks[0])[::-1, ::-1] == reference_mask).mean() >= 0.99
    if name == "flipped by the driver":
        # The bottom row shows the floor, and this frame's y axis points up.
        assert np.nanmax(camera.get_points()[-1, :, 1]) < 0
    headers = [message.header for topic, message in messages if topic == ros.COLOUR]
    assert [mask.header for mask in camera.masks] == headers[: len(camera.masks)]


@pytest.mark.parametrize("name", CASES)
def test_bag_commands_withhold_masks_and_name_the_fault(name, room, reference_mask, tmp_path):
    case = CASES[name]
    routes.label_bag(tmp_path, case.make_messages(room.frame), PARAMETERS)
    paths = sorted(
        (tmp_path / "mask").iterdir(), key=lambda path: (int(path.stem) != START, int(path.stem))
    )
    assert len(paths) == len(case.outputs.replace("-", ""))
    assert_agreement(case, np.asarray(PilImage.open(paths[0])), reference_mask)
    status, output = routes.run_doctor(tmp_path / "bag")
    assert status == int(case.level == "error"), output
    findings = [line for line in output.splitlines() if case.expected_text in line]
    assert [line.split()[0] for line in findings] == [case.level], output


def test_extract_names_frames_without_stamps_by_receive_time(room, tmp_path):
    bag = routes.write_bag(tmp_path / "bag", CASES["zero stamps"].make_messages(room.frame))
    command = ["scene_labeler", "extract", bag, "--out", tmp_path / "out", "--json"]
    assert json.loads(subprocess.check_output(command))["frames"] == 3
    assert (tmp_path / "out/images/2000000.png").exists()


def test_future_stamps_and_old_masks_are_reported(room, start_camera):
    camera = start_camera({})
    assert camera.run(make_video([room.frame], start=time.time_ns() - 3 * SECOND)) == "p"
    assert camera.has_finding("warning: age", "too old for a consumer")
    assert camera.run(make_video([room.frame], start=time.time_ns() + 3600 * SECOND)) == "p"
    assert camera.has_finding("warning: clock", "in the future")
    assert ros.set_parameter(camera.listener, "rgbd_node", "max_age", 30.0).successful
    assert camera.run(make_video([room.frame], start=time.time_ns() + 3600 * SECOND)) == "-"
    assert camera.run(make_video([room.frame], start=time.time_ns())) == "p"


def test_colour_camera_gets_ground_points_except_on_the_robot(room, start_camera, tmp_path):
    robot = np.zeros((240, 320), "u1")
    robot[200:, 100:220] = 255
    PilImage.fromarray(robot).save(tmp_path / "robot.png")
    is_robot = robot.repeat(2, 0).repeat(2, 1) > 0
    parameters = {"ignore_mask": tmp_path / "robot.png"}
    camera = start_camera(parameters | {"use_depth": False})
    messages = make_video([room.frame], "camera_link", depth=None)
    assert camera.run(messages) == "m"
    assert camera.has_finding("warning: output", "set ground_frame")

    later = make_video([room.frame], "camera_link", start=2 * START, depth=None)
    assert camera.run([make_mounting("camera_link", is_optical=False), *later]) == "p"
    points, pitch = camera.get_points(), np.radians(15)
    is_valid = np.isfinite(points[..., 0])
    assert not is_valid[:100].any() and (is_valid == ~is_robot)[200:].all()
    assert np.allclose(points[is_valid] @ [np.sin(pitch), 0, -np.cos(pitch)], HEIGHT, atol=1e-3)
    from_bag = routes.label_bag(tmp_path, messages, parameters).masks[0]
    for mask in (ros.to_array(camera.masks[0]), from_bag):
        assert ((mask == 255) == is_robot).all()


def test_elongated_and_8k_frames_have_bounded_memory(room, start_camera):
    def make_resized_video(width, height, start):
        colour = np.asarray(PilImage.fromarray(room.frame.colour).resize((width, height), 0))
        frame = ros.Frame(
            colour, np.zeros((1, 1), "u2"), (max(width, height),) * 2 + (width / 2, height / 2)
        )
        return make_video([frame], start=start, depth=None)

    camera = start_camera({"use_depth": False, "input_size": "default", "device": "cpu"})
    node = camera.harness.node
    assert camera.run([make_mounting(ros.FRAME_ID), *make_resized_video(640, 480, START)]) == "p"
    peak_mb = node.read_memory_mb("VmHWM")
    assert camera.run(make_resized_video(16, 4096, 2 * START)) == "p"
    assert node.read_memory_mb("VmHWM") < peak_mb + 150
    camera.run(make_resized_video(7680, 4320, 3 * START))
    camera.wait_until(lambda: camera.masks, "the mask")
    assert not camera.clouds and camera.has_finding("warning: output", "7680x4320")
    assert node.read_memory_mb("VmRSS") < peak_mb + 500
