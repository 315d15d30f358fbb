"""Files written by commit b2735ad still load and give its results. See test/fixtures/README.md."""

import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
EXPECTED = FIXTURES / "expected"
MIN_PIXEL_AGREEMENT = 0.999
# In percentage points. A per-class metric is more sensitive: a class may have only 150 pixels.
METRIC_TOLERANCE = 0.1
CLASS_METRIC_TOLERANCE = 1.0
LOSS_RELATIVE_TOLERANCE = 1e-3
CHECKPOINT_STEP = 9

MODEL_ARGUMENTS = {
    "indoor": [FIXTURES / "room", "--model", "indoor"],
    "indoor-large": [FIXTURES / "room", "--model", "indoor-large", "--input-size", "448x336"],
    "street": [FIXTURES / "street", "--model", "street", "--ahead", 1],
    "tiny": [FIXTURES / "room", "--model", FIXTURES / "tiny.safetensors"],
}


def run_json_command(*arguments):
    """Runs scene_labeler with --json. Limiting oneDNN to AVX2 selects f32 on a CPU with bf16."""
    command = ["scene_labeler", *map(str, arguments), "--json"]
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    result = subprocess.run(
        command, check=False, env=environment, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def read_json(path):
    return json.loads(path.read_text())


def read_losses(path):
    """Returns the loss of each step in the curves.csv at `path`."""
    rows = csv.DictReader(path.read_text().splitlines())
    return {int(row["step"]): float(row["loss"]) for row in rows}


def assert_metrics_match(actual, expected, path="metrics"):
    """Compares JSON values recursively. `actual` may have additional keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{path}.{key} is missing"
            assert_metrics_match(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, value in enumerate(expected):
            assert_metrics_match(actual[index], value, f"{path}[{index}]")
    elif isinstance(expected, float):
        tolerance = CLASS_METRIC_TOLERANCE if ".classes[" in path else METRIC_TOLERANCE
        assert actual == pytest.approx(expected, abs=tolerance), path
    else:
        assert actual == expected, path


def assert_masks_match(actual_directory, expected_directory):
    names = sorted(path.name for path in expected_directory.iterdir())
    assert names and sorted(path.name for path in actual_directory.iterdir()) == names
    for name in names:
        actual = np.array(Image.open(actual_directory / name))
        expected = np.array(Image.open(expected_directory / name))
        assert actual.shape == expected.shape, name
        assert (actual == expected).mean() >= MIN_PIXEL_AGREEMENT, expected_directory / name


@pytest.mark.parametrize("bag", ["room", "street"])
def test_bag_opens_with_all_messages(bag):
    actual = run_json_command("info", FIXTURES / bag)
    expected = read_json(EXPECTED / f"{bag}_info.json")
    assert (actual["topics"], actual["inputs"]) == (expected["topics"], expected["inputs"])
    assert actual["label"] and actual["train"]
    assert all(finding["level"] == "ok" for finding in actual["findings"]), actual["findings"]


@pytest.mark.parametrize("model", MODEL_ARGUMENTS)
def test_model_reproduces_expected_masks(tmp_path, model):
    actual, expected = tmp_path / "output", EXPECTED / model
    run_json_command("label", *MODEL_ARGUMENTS[model], "--device", "cpu", "--png", actual)
    assert read_json(actual / "classes.json") == read_json(expected / "classes.json")
    assert_masks_match(actual / "mask", expected / "mask")
    if "--ahead" in MODEL_ARGUMENTS[model]:
        assert_masks_match(actual / "forecast", expected / "forecast")


@pytest.mark.parametrize("model", MODEL_ARGUMENTS)
def test_model_reproduces_expected_metrics(model):
    actual = run_json_command("eval", *MODEL_ARGUMENTS[model], "--device", "cpu")
    expected = read_json(EXPECTED / model / "eval.json")
    del expected["model"]  # The --model argument, which is an absolute path for `tiny`.
    assert_metrics_match(actual, expected)


def test_checkpoint_resumes_with_its_optimiser_state(tmp_path):
    """The loss of step CHECKPOINT_STEP + 2 is the first that depends on AdamW's moments."""
    output_directory = shutil.copytree(FIXTURES / "checkpoint", tmp_path / "run")
    options = ["--preset", FIXTURES / "tiny.yaml", "--validation", 0, "--out", output_directory]
    options += ["--device", "cpu", "--threads", 1]
    result = run_json_command("train", FIXTURES / "room", *options)
    expected = read_losses(EXPECTED / "curves.csv")
    assert (result["resumed_at_step"], result["steps"]) == (CHECKPOINT_STEP, len(expected))
    actual = read_losses(output_directory / "curves.csv")
    assert actual == pytest.approx(expected, rel=LOSS_RELATIVE_TOLERANCE)


def test_extracted_label_directory_evaluates():
    options = ["--device", "cpu", "--labels", FIXTURES / "labels"]
    actual = run_json_command("eval", *MODEL_ARGUMENTS["indoor"], *options)
    assert_metrics_match(actual, read_json(EXPECTED / "labels.json"))
