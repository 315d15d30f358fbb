"""The benchmark runs and produces a consistent report. No absolute timing is asserted."""

import json
import subprocess
import sys


def test_benchmark_reports_multiple_compressed_cameras(room):
    options = "--cameras 2 --input compressed --output points --frames 3 --cores 1 --json"
    options += " --input-size 252x196"
    bags = ["--size", "160x120", "--labelled", room.bag]
    command = [sys.executable, "-m", "benchmark", *options.split(), *bags]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    node = report["node"]
    assert (report["image_size"], report["accuracy"]["frames"]) == ("160x120", 3)
    assert "model indoor, 40 classes, input 252x196" in node["ready"]
    assert 0 < node["outside_network_percent"] < 100
    assert node["stages_ms"]["network"] < node["median_ms"] <= node["p99_ms"]
