"""train_node, replay_node and the metrics that they report."""

import json
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import ros_client as ros
import routes
from PIL import Image
from rclpy.qos import DurabilityPolicy, QoSProfile
from scene_labeler.msg import TrainingProgress
from sklearn import metrics
from std_srvs.srv import Trigger
from test_inputs import make_upside_down_messages

TRAINING_CONFIG = Path(__file__).parents[2] / "config/train/indoor.yaml"
SMALL_INPUT = {"input_size": "252x196"}


def run_command(*arguments):
    subprocess.run(["scene_labeler", *map(str, arguments)], check=True, timeout=300)


def read_report(directory):
    return json.loads((directory / "report.json").read_text())["models"][0]


def wait_for_exit(node):
    node.popen.wait(300)
    return node.popen.returncode, node.log_path.read_text()


@pytest.fixture
def training_parameters(tmp_path):
    """Returns train_node parameters for a small network and a 60-frame, 80x60 bag."""
    run_command("synth", "room", tmp_path / "a bag", "--frames", 60, "--size", "80x60")
    config = TRAINING_CONFIG.read_text().replace("batch: 16", "batch: 2")
    config = config.replace("252x196, 336x252, 448x336, 630x476", "84x56")
    (tmp_path / "small.yaml").write_text(config.replace("336x252", "84x56"))
    return {"bags": tmp_path / "a bag", "preset": tmp_path / "small.yaml", "out": tmp_path / "run"}


def test_train_node_reports_progress_stops_on_request_and_resumes(tmp_path, training_parameters):
    parameters = {**training_parameters, "steps": 100, "use_depth": False}
    with (
        ros.run_node(tmp_path / "log", parameters, executable="train_node") as node,
        closing(ros.Listener(())) as listener,
    ):
        reports = []
        latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        topic = "train_node/progress"
        listener.node.create_subscription(TrainingProgress, topic, reports.append, latched)
        stop_client = listener.node.create_client(Trigger, "train_node/stop")
        listener.wait_until(lambda: reports and reports[-1].class_names, "validation", 200, node)
        listener.wait_until(stop_client.service_is_ready, "the service", 10, node)
        future = stop_client.call_async(Trigger.Request())
        listener.wait_until(future.done, "a response", 30)
        assert future.result().success
        status, log = wait_for_exit(node)
    last = reports[-1]
    assert (status, last.steps) == (0, 100), log
    assert 0 < last.validation_miou <= 100 and last.seconds_left > 0
    assert "resumes" in log and not (tmp_path / "run/model.safetensors").exists()

    with ros.run_node(tmp_path / "log", parameters, executable="train_node") as node:
        status, log = wait_for_exit(node)
    assert status == 0 and "held-out mIoU" in log and ": 0 of 100 steps" not in log, log
    assert (tmp_path / "run/model.safetensors").exists()


@pytest.mark.parametrize(
    ("parameters", "expected_error"),
    [({"stesp": 3}, "did you mean 'steps'"), ({"bags": "a", "out": "b", "steps": "many"}, "many")],
)
def test_train_node_reports_invalid_parameter(tmp_path, parameters, expected_error):
    with ros.run_node(tmp_path / "log", parameters, executable="train_node") as node:
        status, log = wait_for_exit(node)
    assert status == 1 and expected_error in log, log


def test_live_and_offline_metrics_match_scikit_learn(tmp_path, room):
    run_command(
        "label", room.bag, "--png", tmp_path / "out", "--input-size", SMALL_INPUT["input_size"]
    )
    paths = sorted((tmp_path / "out/mask").iterdir())
    masks = np.array([Image.open(path) for path in paths])
    names = [entry["name"] for entry in json.loads((tmp_path / "out/classes.json").read_text())]

    # Ground truth: the masks shifted by 40 px, with 50 rows and the most frequent class unlabelled.
    ground_truth = np.roll(masks, 40, axis=2)
    ground_truth[:, :50] = ground_truth[ground_truth == np.bincount(masks.ravel()).argmax()] = 255
    labels = tmp_path / "labels"
    labels.mkdir()
    (labels / "classes.txt").write_text("\n".join(names))
    for path, ids in zip(paths, ground_truth, strict=True):
        Image.fromarray(ids).save(labels / path.name)

    parameters = {"bag": room.bag, "labels": labels, "rate": 0.03, "report": tmp_path / "live"}
    with ros.run_node(tmp_path / "log", parameters | SMALL_INPUT, executable="replay_node") as node:
        status, log = wait_for_exit(node)
    assert status == 0, log
    options = ["--labels", labels, "--input-size", SMALL_INPUT["input_size"]]
    run_command("eval", room.bag, *options, "--report", tmp_path / "offline")

    y_true, y_pred = ground_truth[ground_truth != 255], masks[ground_truth != 255]
    present_classes = np.unique(y_true)
    ious = 100 * metrics.jaccard_score(y_true, y_pred, labels=present_classes, average=None)
    recall = metrics.recall_score(y_true, y_pred, labels=present_classes, average="macro")
    matrix = metrics.confusion_matrix(y_true, y_pred, labels=[*range(40), 255])[:40]
    for report in read_report(tmp_path / "live"), read_report(tmp_path / "offline"):
        assert (report["frames"], report["dropped"]) == (3, 0)
        assert report["confusion"] == matrix.tolist()
        assert [c["iou"] for c in report["classes"] if c["iou"] is not None] == pytest.approx(ious)
        assert report["miou"] == pytest.approx(ious.mean())
        assert report["class_accuracy"] == pytest.approx(100 * recall)
        assert report["pixel_accuracy"] == pytest.approx(
            100 * metrics.accuracy_score(y_true, y_pred)
        )


def test_live_masks_equal_offline_masks(tmp_path):
    """With the offline masks as labels, one differing pixel would lower the accuracy."""
    bag, output_directory = tmp_path / "bag", tmp_path / "out"
    run_command("synth", "street", bag, "--frames", 4, "--size", "414x125")
    run_command("label", bag, "--png", output_directory, "--input-size", "308x224")
    options = [
        "--labels",
        output_directory / "mask",
        "--classes",
        "camvid",
        "--input-size",
        "308x224",
    ]
    run_command("replay", bag, *options, "--rate", 0.03, "--report", output_directory)
    report = read_report(output_directory)
    assert (report["frames"], report["dropped"], report["pixel_accuracy"]) == (4, 0, 100)


def test_replay_uses_namespaced_transforms_like_offline_commands(tmp_path, room):
    (_, mount_tf), *images = make_upside_down_messages(room.frame)
    bag = routes.write_bag(tmp_path / "bag", [("/robot/tf_static", mount_tf), *images])
    output_directory, size = tmp_path / "out", ["--input-size", SMALL_INPUT["input_size"]]
    run_command("label", bag, "--png", output_directory, *size)
    names = [entry["name"] for entry in json.loads((output_directory / "classes.json").read_text())]
    (output_directory / "mask/classes.txt").write_text("\n".join(names))
    run_command(
        "replay",
        bag,
        "--labels",
        output_directory / "mask",
        *size,
        "--rate",
        0.003,
        "--report",
        output_directory,
    )
    assert read_report(output_directory)["pixel_accuracy"] == 100


def test_overloaded_replay_counts_dropped_frames(tmp_path):
    run_command("synth", "room", tmp_path / "bag", "--frames", 20, "--size", "160x120")
    command = ["replay", tmp_path / "bag", "--rate", "50", "--report", tmp_path, "--min-miou", "99"]
    command = ["scene_labeler", *command]
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=300)
    assert result.returncode == 1 and "below the 99" in result.stderr, result.stderr
    report = read_report(tmp_path)
    assert report["frames"] + report["dropped"] == 20
    assert report["frames"] == len(report["timeline"]) > 0
    assert report["latency_p99_ms"] >= report["latency_median_ms"] > 0
