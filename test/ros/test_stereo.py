"""stereo_node: the street model and its forecasts, and an RGB-D model on stereo depth."""

import re
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import ros_client as ros

STAMP = 9 * 10**9
PERIOD = 10**8
FORECAST_TOPICS = (ros.FORECAST_MASK, ros.FORECAST_CONFIDENCE, ros.FORECAST_OVERLAY)


def make_stereo_pair(frame, baseline):
    """Returns greyscale stereo messages. The right image is the left shifted by true disparity."""
    grey = frame.colour[..., 1]
    fx = frame.intrinsics[0]
    columns = np.arange(640) + fx * abs(baseline) / (frame.depth / 1000)
    right = np.take_along_axis(grey, columns.round().astype(int).clip(0, 639), axis=1)
    infos = [frame.to_messages(STAMP)[ros.CAMERA_INFO] for _ in range(2)]
    infos[1].p[3] = -fx * baseline
    images = [ros.to_image(np.ascontiguousarray(side), STAMP) for side in (grey, right)]
    return dict(zip(ros.STEREO_INPUTS, infos + images, strict=True))


def test_grey_pair_is_labelled_with_depth_and_swapped_pair_is_rejected(tmp_path, room):
    with (
        ros.run_node(tmp_path / "log", {"model": "indoor"}, executable="stereo_node") as node,
        closing(ros.Client(inputs=ros.STEREO_INPUTS)) as client,
    ):
        labels = client.wait_until_ready(node)
        client.publish(make_stereo_pair(room.frame, -0.12))
        client.wait_until(lambda: "swapped" in node.log_path.read_text(), "a warning", 15, node)
        assert not client.received_messages[ros.MASK]

        pair = make_stereo_pair(room.frame, 0.12)
        client.publish({ros.RIGHT_INFO: pair.pop(ros.RIGHT_INFO)})
        client.spin_for(0.3)
        for image in (pair[ros.LEFT], pair[ros.RIGHT]):
            image.header.stamp.sec += 2
        client.publish(pair)
        mask = client.receive(ros.MASK, STAMP + 2 * 10**9, process=node)
        assert room.compute_accuracy(mask, labels) > 0.8
        assert client.receive(ros.STATS, STAMP + 2 * 10**9).used_depth
    assert node.popen.returncode == 0


def test_forecasts_have_target_stamp_and_reset_at_discontinuities(tmp_path, street):
    horizon = 2 * PERIOD
    with (
        ros.run_node(tmp_path / "log", {"horizon": 0.2}, executable="stereo_node") as node,
        closing(
            ros.Client((ros.MASK, ros.HHA, *FORECAST_TOPICS), inputs=ros.STEREO_INPUTS)
        ) as client,
    ):
        assert client.wait_until_ready(node).class_map[8].class_name == "vehicle"
        # Consecutive frames, a forward gap, and a backward time jump.
        steps = [0, 1, 2, 3, 4, 30, 31, 10, 11]
        stamps = [STAMP + step * PERIOD for step in steps]
        for stamp, step in zip(stamps, steps, strict=True):
            client.publish(street.pairs[step % 5].serialise(stamp))
            client.receive(ros.MASK, stamp, process=node)
        mask, confidence, overlay = (
            client.receive(t, stamps[-1] + horizon) for t in FORECAST_TOPICS
        )
        forecast = ros.to_array(client.receive(ros.FORECAST_MASK, stamps[2] + horizon))
        current_mask, future_mask = (
            ros.to_array(client.receive(ros.MASK, stamps[i])) for i in (2, 4)
        )
        hha = ros.to_array(client.receive(ros.HHA, STAMP))

    expected = {STAMP + step * PERIOD + horizon for step in (1, 2, 3, 4, 31, 11)}
    assert set(client.received_messages[ros.FORECAST_MASK]) == expected
    assert [image.encoding for image in (mask, confidence, overlay)] == ["mono8", "mono8", "rgb8"]
    assert (mask.width, mask.height, mask.header.frame_id) == (620, 188, ros.FRAME_ID)
    assert (forecast != future_mask).mean() < 0.75 * (current_mask != future_mask).mean()
    assert (hha[..., 0] > 0).mean() > 0.5
    assert "non-commercial" in node.log_path.read_text()


def test_itnet_model_runs_in_stereo_node(tmp_path, street):
    config = (Path(__file__).parents[2] / "config/train/itnet-vgg16.yaml").read_text()
    config_path = tmp_path / "slim.yaml"
    config_path.write_text(config.replace("slim: 1", "slim: 16").replace("1024x512", "160x48"))
    options = ["--preset", config_path, "--out", tmp_path, "--steps", "2"]
    subprocess.run(["scene_labeler", "train", street.bag, *options], check=True)
    parameters = {"model": tmp_path / "model.safetensors"}
    with (
        ros.run_node(tmp_path / "log", parameters, executable="stereo_node") as node,
        closing(ros.Client((ros.MASK, ros.FORECAST_MASK), inputs=ros.STEREO_INPUTS)) as client,
    ):
        client.wait_until_ready(node)
        for step, pair in enumerate(street.pairs[:2]):
            client.publish(pair.serialise(STAMP + step * PERIOD))
            assert ros.to_array(client.receive(ros.MASK, STAMP + step * PERIOD)).max() < 11
        forecast = client.receive(ros.FORECAST_MASK, STAMP + 4 * PERIOD, process=node)
        assert ros.to_array(forecast).shape == (188, 620)


def test_demo_accepts_stereo_bag(tmp_path, street):
    command = ["scene_labeler", "demo", street.bag, "--out", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300)
    assert "[stereo_node]: ready: model street" in result.stderr
    assert float(re.search(r"on ([\d.]+)% of pixels", result.stdout)[1]) > 80
