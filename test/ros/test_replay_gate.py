"""`replay --min-miou` counts the labelled frames for which the node publishes no mask."""

import json
import subprocess
from pathlib import Path

TINY_MODEL = Path(__file__).parents[1] / "fixtures/tiny.safetensors"
FRAME_COUNT = 40


def run_command(*arguments):
    command = ["scene_labeler", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=300)


def test_dropped_labelled_frames_fail_gate(tmp_path):
    """The labels are the model's own masks, so every mask that arrives has an mIoU of 100."""
    bag, masks = tmp_path / "bag", tmp_path / "masks"
    run_command("synth", "room", bag, "--frames", FRAME_COUNT, "--size", "64x48")
    run_command("label", bag, "--model", TINY_MODEL, "--png", masks)
    names = [entry["name"] for entry in json.loads((masks / "classes.json").read_text())]
    (masks / "classes.txt").write_text("\n".join(names))
    options = ["--model", TINY_MODEL, "--labels", masks / "mask", "--min-miou", 80]
    assert run_command("eval", bag, *options).returncode == 0

    result = run_command("replay", bag, *options, "--rate", 100, "--report", tmp_path)
    assert result.returncode == 1 and "got no mask" in result.stderr, result.stderr
    report = json.loads((tmp_path / "report.json").read_text())["models"][0]
    assert report["miou"] > 80
    assert report["dropped_labelled"] == FRAME_COUNT - report["frames"]
