"""Interface tests for each consumer, with clients that subscribe and decode like its source."""

import re
import struct
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
import ros_client as ros
import yaml
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_system_default
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from vision_msgs.msg import LabelInfo

CONFIG = Path(__file__).parents[2] / "config"
STAMP = 4 * 10**9
BEST_EFFORT = ReliabilityPolicy.BEST_EFFORT
NAV2_SOURCE_PATH = (
    "local_costmap",
    "local_costmap",
    "ros__parameters",
    "semantic_segmentation_layer",
    "camera",
)
FUSION_NODE = "/perception/filter/segmentation_pointcloud_fusion"


def load_parameters(name, *path):
    section = yaml.safe_load((CONFIG / "consumers" / name).read_text())
    for key in path:
        section = section[key]
    return section


def match_parameters(name, node_name):
    """Returns the file's parameters whose top-level key matches `node_name`, as in rclcpp."""
    parameters = {}
    for key, section in load_parameters(name).items():
        if re.fullmatch(f"/{key.lstrip('/')}".replace("/*", r"(/\w+)"), node_name):
            parameters |= section["ros__parameters"]
    return parameters


@contextmanager
def run_consumer(directory, subscriptions, messages, config=None, parameters=None, namespace=""):
    """Yields one message per (type, topic, QoS). The node uses the package's DDS profile."""
    # Disable max_age: the frame's stamp is old, and a loaded test machine is slow.
    parameters = {"max_age": 0, **(parameters or {})}
    is_stereo = ros.LEFT in messages
    env = {
        "FASTRTPS_DEFAULT_PROFILES_FILE": str(ros.write_loopback_profile(directory)),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
        "ROS_LOCALHOST_ONLY": None,
    }
    arguments = ["--params-file", str(CONFIG / "consumers" / config)] if config else []
    arguments += ["-r", f"__ns:=/{namespace}"]
    executable = "stereo_node" if is_stereo else "rgbd_node"
    received = {}
    with (
        ros.run_node(directory / "log", parameters, env, arguments, executable) as node,
        closing(ros.Client((), namespace=namespace, inputs=messages)) as client,
    ):
        for message_type, topic, qos in subscriptions:
            client.node.create_subscription(
                message_type, topic, lambda m, t=topic: received.setdefault(t, m), qos
            )
        client.wait_until_ready(node)
        client.publish(messages)
        client.wait_until(lambda: len(received) == len(subscriptions), "every output", 30, node)
        yield [received[topic] for _, topic, _ in subscriptions]


def to_structured_array(cloud):
    dtypes = {6: "<u4", 7: "<f4"}
    layout = {
        "names": [field.name for field in cloud.fields],
        "formats": [dtypes[field.datatype] for field in cloud.fields],
        "offsets": [field.offset for field in cloud.fields],
        "itemsize": cloud.point_step,
    }
    assert cloud.row_step == cloud.point_step * cloud.width
    return np.frombuffer(cloud.data, np.dtype(layout))


def compute_iou(mask_a, mask_b):
    return (mask_a & mask_b).sum() / (mask_a | mask_b).sum()


def load_nav2_source(namespace=""):
    """Returns the layer's observation source, with nav2_bringup's `namespace` substituted."""
    source = load_parameters("nav2.yaml", *NAV2_SOURCE_PATH)
    if namespace:
        topics = load_parameters("nav2_namespaced.yaml", *NAV2_SOURCE_PATH)
        source |= {
            key: topic.replace("$(var namespace)", namespace) for key, topic in topics.items()
        }
    return source


def simulate_tile_costs(source, frames, frame_rate=10):
    """Returns a Nav2 tile's cost after each frame, which lists the tile's classes in row order."""
    types = {name: source[key] for key in source["class_types"] for name in source[key]["classes"]}
    observations, dominant, costs = [], None, [0]
    for index, pixels in enumerate(frames):
        now = index / frame_rate
        observations = [o for o in observations if now - o[0] <= source["tile_map_decay_time"]]
        # Of equal values, max returns the first, as the layer does.
        selected = max(pixels, key=lambda name: types.get(name, {"max_cost": 0})["max_cost"])
        if selected in types:
            observations.append((now, selected))
        names = [name for _, name in observations]
        if selected in types and (
            types[selected].get("dominant_priority")
            or names.count(selected) > names.count(dominant)
        ):
            dominant, observations = selected, [o for o in observations if o[1] == selected]
        if dominant not in names:
            costs.append(costs[-1])  # the layer does not reset a tile without observations
            continue
        rule, confidence = types[dominant], 255
        is_marked = (
            names.count(dominant) >= rule["samples_to_max_cost"]
            and confidence > rule["mark_confidence"]
        )
        costs.append(rule["max_cost" if is_marked else "base_cost"])
    return costs[1:]


@pytest.mark.parametrize("overhead", [[], ["overhead"]])
def test_nav2_marks_a_person_on_observed_floor_at_once_and_clears_it_later(overhead):
    floor, person = [*overhead, "drivable"], [*overhead, "obstacle", "drivable"]
    costs = simulate_tile_costs(load_nav2_source(), [floor] * 30 + [person] * 5 + [floor] * 30)
    assert costs[:30] == [0] * 30
    assert costs[30:35] == [200, 254, 254, 254, 254]
    assert costs[-1] == 0


@pytest.mark.parametrize("namespace", ["", "fleet/robot1"])
def test_nav2_gets_drivable_points_on_the_floor(tmp_path, room, namespace):
    layer = load_nav2_source(namespace)
    sensor_data = QoSProfile(depth=50, reliability=BEST_EFFORT)
    subscriptions = [
        (Image, layer["segmentation_topic"], sensor_data),
        (Image, layer["confidence_topic"], sensor_data),
        (PointCloud2, layer["pointcloud_topic"], sensor_data),
        (
            LabelInfo,
            layer["labels_topic"],
            QoSProfile(depth=5, durability=DurabilityPolicy.TRANSIENT_LOCAL),
        ),
    ]
    with run_consumer(
        tmp_path, subscriptions, room.frame.to_messages(STAMP), "nav2.yaml", namespace=namespace
    ) as received:
        mask, confidence, cloud, labels = received
    assert mask.header == confidence.header == cloud.header
    assert (mask.width, mask.height) == (cloud.width, cloud.height)

    ids = {entry.class_name: entry.class_id for entry in labels.class_map}
    costs = np.full(256, -1)
    for class_type in layer["class_types"]:
        costs[[ids[name] for name in layer[class_type]["classes"]]] = layer[class_type]["max_cost"]
    cost, points = costs[np.array(mask.data)], to_structured_array(cloud)  # Nav2 ignores Image.step
    is_floor = np.isin(room.ground_truth, ["floor", "floor mat"]).ravel()
    assert (
        compute_iou(cost == layer["free"]["max_cost"], is_floor) > 0.9
        and (cost[~is_floor] == 254).mean() > 0.9
    )
    assert np.array(confidence.data)[cost == 254].mean() > layer["blocked"]["mark_confidence"]

    fx, fy, cx, cy = room.frame.intrinsics
    (v, u), z = np.indices(room.ground_truth.shape), room.frame.depth / 1000
    expected = np.dstack([(u - cx) / fx * z, (v - cy) / fy * z, z]).reshape(-1, 3)
    actual = np.column_stack([points[axis] for axis in "xyz"])
    assert np.allclose(actual[z.ravel() > 0], expected[z.ravel() > 0], atol=1e-4)
    assert np.isnan(actual[z.ravel() == 0]).all() and (points["label"] == mask.data).all()
    colours = points["rgb"].copy().view("u1").reshape(-1, 4)[:, 2::-1]
    assert (colours == room.frame.colour.reshape(-1, 3)).all()


def test_autoware_deletes_lidar_points_only_on_road_and_vegetation(tmp_path, street):
    fusion = match_parameters("autoware.yaml", FUSION_NODE)
    latest = QoSProfile(depth=1, reliability=BEST_EFFORT)
    subscriptions = [
        (Image, fusion["input/rois0"], latest),
        (CameraInfo, fusion["input/camera_info0"], latest),
        (Image, ros.CONFIDENCE, latest),
    ]
    with run_consumer(
        tmp_path, subscriptions, street.pairs[0].serialise(STAMP), "autoware.yaml"
    ) as received:
        rle_mask, info, confidence = received
    assert rle_mask.header.frame_id == ros.FRAME_ID and (rle_mask.width, rle_mask.height) == (
        info.width,
        info.height,
    )
    ids, lengths = zip(*struct.iter_unpack("=Bi", bytes(rle_mask.data)), strict=True)
    mask = np.repeat(ids, lengths).reshape(rle_mask.height, rle_mask.width)

    targets = fusion["filter_semantic_label_target"]
    is_deleted = np.array([*targets.values()] + [False] * (256 - len(targets)))[mask]
    is_clutter = np.isin(street.ground_truth, ["road", "vegetation"])
    assert is_deleted[is_clutter].mean() > 0.6
    assert (
        is_deleted[np.isin(street.ground_truth, ["vehicle", "pedestrian", "cyclist"])].mean() < 0.02
    )
    assert (street.ground_truth[mask == list(targets).index("VEHICLE")] == "vehicle").mean() > 0.9
    assert (mask[ros.to_array(confidence) < 200] >= len(targets)).all()

    # A lidar point on the road, 9 m ahead of a camera at a height of 1.65 m.
    u, v, w = info.p.reshape(3, 4) @ [0, 1.65, 9, 1]
    assert mask[int(v / w), int(u / w)] == list(targets).index("ROAD")


@pytest.mark.parametrize("node_name", ["/segmentation_pointcloud_fusion", FUSION_NODE])
def test_autoware_files_agree_and_cloud_timeout_covers_max_age(node_name):
    overrides = match_parameters("autoware.yaml", node_name)
    complete = match_parameters("autoware_fusion.yaml", node_name)
    for key in ("filter_semantic_label_target", "msg3d_timeout_sec", "rois_timeout_sec"):
        assert overrides[key] == complete[key]
    assert 0 < match_parameters("autoware.yaml", "/stereo_node")["max_age"]
    assert overrides["max_age"] <= complete["msg3d_timeout_sec"]
    # Autoware has 10 collectors, here for a 10 Hz lidar and a 30 Hz camera.
    assert 10 * complete["msg3d_timeout_sec"] + 30 * complete["rois_timeout_sec"] < 10


@pytest.mark.parametrize(("rectified", "model"), [(False, "equidistant"), (True, "plumb_bob")])
def test_autoware_subscriber_is_warned_of_an_equidistant_camera(start_node, room, rectified, model):
    outputs = ("semantic/autoware_mask", "semantic/camera_info")
    node, client, _ = start_node({"rectified": rectified}, outputs=outputs)
    statuses = ros.watch_diagnostics(client)
    messages = room.frame.to_messages(STAMP)
    messages[ros.CAMERA_INFO].distortion_model = "equidistant"
    messages[ros.CAMERA_INFO].d = [0.3, 0.1, 0.0, 0.0]
    client.publish(messages)
    assert client.receive("semantic/camera_info", STAMP, process=node).distortion_model == model
    client.wait_until(
        lambda: any(status["published"] == "1" for status in statuses.values()), "a status", 30
    )
    assert ("Autoware rejects" in str(statuses)) == (model == "equidistant")


@pytest.mark.parametrize(
    ("config", "executable", "expected"),
    [
        ("nav2.yaml", "stereo_node", {"regroup": "drivable", "max_age": 0.5}),
        ("autoware.yaml", "rgbd_node", {"model": "street", "max_age": 0.3}),
        ("nvblox.yaml", "rgbd_node", {"binary_regroup": "people", "max_age": 0.25}),
    ],
)
def test_namespaced_node_withholds_masks_too_old_for_its_consumer(
    tmp_path, room, street, config, executable, expected
):
    frame = street.pairs[0] if executable == "stereo_node" else room.frame
    arguments = ["--params-file", str(CONFIG / "consumers" / config), "-r", "__ns:=/fleet/robot1"]
    with (
        ros.run_node(tmp_path / "log", ros_args=arguments, executable=executable) as node,
        closing(ros.Client(namespace="fleet/robot1", inputs=frame.serialise(0))) as client,
    ):
        client.wait_until_ready(node)
        assert ros.get_parameters(client, f"fleet/robot1/{executable}", list(expected)) == expected
        client.publish(frame.serialise(time.time_ns() - int(expected["max_age"] * 1.2e9)))
        client.wait_until(
            lambda: f"max_age is {expected['max_age']}" in node.log_path.read_text(),
            "the age diagnostic",
            60,
            node,
        )
        assert not client.received_messages[ros.MASK]


@pytest.mark.parametrize("node_name", ["/nvblox_node", "/robot1/nvblox_node"])
def test_nvblox_enables_segmentation_and_masks_fit_its_depth_queue(node_name):
    parameters = match_parameters("nvblox.yaml", node_name)
    assert parameters["use_segmentation"] and not parameters["use_lidar"]
    assert parameters["mapping_type"] == "human_with_static_tsdf"
    queue_size, frame_rate = 10, 30
    assert 0 < parameters["max_age"] < (queue_size - 1) / frame_rate


def test_nvblox_gets_binary_mask_of_selected_classes_with_camera_info(tmp_path, street):
    subscriptions = [
        (Image, "semantic/binary_mask", qos_profile_system_default),
        (CameraInfo, "semantic/camera_info", qos_profile_system_default),
    ]
    regroup_path = tmp_path / "moving.yaml"
    regroup_path.write_text("classes: {moving: [vehicle, pedestrian, cyclist]}")
    messages = street.pairs[0].serialise(STAMP)
    with run_consumer(
        tmp_path, subscriptions, messages, "nvblox.yaml", {"binary_regroup": regroup_path}
    ) as (mask, info):
        assert mask.encoding == "mono8" and mask.header == info.header
    assert (mask.header.stamp.sec, info.width, info.height) == (4, mask.width, mask.height)
    assert info.k[0] == info.p[0] > 0 and set(mask.data) == {0, 255}
    assert (
        compute_iou(
            ros.to_array(mask) > 0,
            np.isin(street.ground_truth, ["vehicle", "pedestrian", "cyclist"]),
        )
        > 0.75
    )


def test_hydra_gets_ids_defined_in_its_label_space(tmp_path, room):
    label_space = load_parameters("hydra_indoor_label_space.yaml")
    subscriptions = [(Image, ros.MASK, 10), (CameraInfo, "semantic/camera_info", 10)]
    with run_consumer(tmp_path, subscriptions, room.frame.to_messages(STAMP)) as (image, info):
        assert image.header == info.header
    assert tuple(info.k[[0, 4, 2, 5]]) == room.frame.intrinsics
    mask = ros.to_array(image)
    assert mask.max() < label_space["total_semantic_labels"]
    names = np.array(
        [
            entry["name"]
            for entry in sorted(label_space["label_names"], key=lambda entry: entry["label"])
        ]
    )
    assert (names[mask] == room.ground_truth).mean() > 0.85
    assert (
        compute_iou(
            np.isin(mask, label_space["surface_places_labels"]),
            np.isin(room.ground_truth, ["floor", "floor mat"]),
        )
        > 0.9
    )


def test_rviz_config_displays_published_topics(start_node):
    _, client, _ = start_node()
    published = dict(client.node.get_publisher_names_and_types_by_node("rgbd_node", "/"))
    displays = yaml.safe_load((CONFIG / "view.rviz").read_text())["Visualization Manager"][
        "Displays"
    ]
    display_types = {
        display["Topic"]["Value"]: display["Class"].split("/")[1]
        for display in displays
        if "Topic" in display
    }
    assert len(display_types) == 5
    assert {topic: published[topic][0].split("/")[2] for topic in display_types} == display_types
