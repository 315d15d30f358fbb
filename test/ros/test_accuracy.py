"""A lower bound on each shipped model's mIoU, on subsets of the NYUv2 and CamVid test sets."""

import json
import os
import subprocess
from pathlib import Path

import pytest

DATA_DIRECTORY = Path(__file__).parents[2] / os.environ.get("SCENE_LABELER_DATA", "../shared/data")
# In percentage points. It also covers the difference between f32, bf16 and fp16.
MIOU_TOLERANCE = 1.0


def run_command(*arguments):
    command = ["scene_labeler", *map(str, arguments)]
    result = subprocess.run(command, check=False, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    return result.stdout


def link_nyuv2_subset(source, destination, stride):
    """Makes `destination` a NYUv2 directory with every `stride`th test frame of `source`."""
    for name in "rgb", "depth", "labels40", "classes.txt":
        (destination / name).symlink_to(source / name)
    frame_names = (source / "test.txt").read_text().split()
    (destination / "test.txt").write_text("\n".join(frame_names[::stride]))


def link_camvid_subset(source, destination, stride):
    """Makes `destination` a CamVid directory with every `stride`th test frame of `source`."""
    for name in "test", "testannot":
        (destination / name).mkdir()
        for path in sorted((source / name).iterdir())[::stride]:
            (destination / name / path.name).symlink_to(path)


# baseline_miou was measured with commit b2735ad, on a CPU in f32. A subset has few pixels of the
# rare classes, so its mIoU is not comparable with the full test set's in docs/.
@pytest.mark.parametrize(
    ("model", "dataset", "stride", "frame_count", "baseline_miou"),
    [
        ("indoor", "nyuv2", 16, 41, 53.58),
        ("indoor-large", "nyuv2", 66, 10, 56.23),
        ("street", "camvid", 8, 30, 68.00),
    ],
)
def test_miou_is_within_tolerance_of_baseline(
    tmp_path, model, dataset, stride, frame_count, baseline_miou
):
    source, subset, bag = (DATA_DIRECTORY / dataset).resolve(), tmp_path / dataset, tmp_path / "bag"
    if not source.is_dir():
        pytest.skip(f"{source} does not exist (set SCENE_LABELER_DATA)")
    subset.mkdir()
    link_subset = {"nyuv2": link_nyuv2_subset, "camvid": link_camvid_subset}[dataset]
    link_subset(source, subset, stride)
    run_command("import", dataset, subset, bag, "--split", "test")

    metrics = json.loads(run_command("eval", bag, "--model", model, "--json"))
    assert (metrics["frames"], metrics["dropped"]) == (frame_count, 0)
    assert metrics["miou"] >= baseline_miou - MIOU_TOLERANCE
