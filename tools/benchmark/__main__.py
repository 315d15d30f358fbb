"""Measures a live node's latency from publishing a frame to receiving its mask.

With --peer, the node and a baseline network run alternately on the same cores, one frame at a time.
The peer's time is inference only. The node's times include its first frame, and end when all
requested outputs have been received.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from .cameras import BAG_FRAME_COUNT, INPUT_MODES
from .measure import STAGES, Report, run_benchmark

OUTPUTS = ("confidence", "overlay", "hha", "points", "binary_mask", "autoware_mask")


def format_report(report: Report) -> str:
    format_timing = "median {median_ms:.1f} ms, 99th percentile {p99_ms:.1f} ms".format_map
    node = report["node"]
    lines = {
        "machine": "{cpu}, cores {cores}, {frames} frames of {image_size}".format_map(report),
        "node": node["ready"],
        "frame": f"{format_timing(node)}, the first {node['first_ms']:.1f} ms",
    }
    for stage in STAGES:
        stage_times = {
            "median_ms": node["stages_ms"][stage],
            "p99_ms": node["stages_p99_ms"][stage],
        }
        lines[f"  {stage}"] = format_timing(stage_times)
    lines["overhead"] = f"{node['outside_network_percent']:.1f}% of a frame is outside the network"
    lines["start-up"] = f"{node['start_up_s']:.1f} s to the first mask"
    lines["idle"] = f"{node['idle_percent']:.1f}% of a core"
    memory_template = (
        "{peak_memory_mb:.0f} MB peak, {memory_by_quarter_mb} MB by quarter of the run"
    )
    lines["memory"] = memory_template.format_map(node)
    if peer := report.get("peer"):
        lines["peer"] = f"{format_timing(peer)} ({peer['file']}, OpenVINO {peer['precision']})"
        lines["ratio"] = f"{report['ratio']:.3f} (node median / peer median)"
    if in_process := report.get("in_process"):
        lines["in process"] = format_timing(in_process)
    for name in ("encoder", "hha"):
        if comparison := report.get(name):
            lines[name] = format_timing(comparison["ours"])
            lines[f"{name} peer"] = (
                f"{format_timing(comparison['peer'])}: {1 / comparison['ratio']:.2f} times ours"
            )
    if accuracy := report.get("accuracy"):
        lines["accuracy"] = "{miou:.2f} mIoU on {frames} frames".format_map(accuracy)
    return "\n".join(f"{name:<14}{text}" for name, text in lines.items())


def parse_positive_int(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected 1 or more, found {text}")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run benchmark", description=__doc__)
    add = parser.add_argument_group("inputs and outputs").add_argument
    add("--bag", type=Path, help=f"bag of at least {BAG_FRAME_COUNT} frames (a synthetic scene)")
    add("--size", metavar="WxH", help="synthetic image size (640x480, or 1242x375 for stereo)")
    add("--stereo", action="store_true", help="time stereo_node, including its forecast")
    add("--input", default="raw", choices=INPUT_MODES, help="RGB-D input mode (raw)")
    add("--output", nargs="+", default=[], choices=OUTPUTS, help="additional output topics")
    add("--cameras", type=parse_positive_int, default=1, help="number of simultaneous cameras (1)")
    add(
        "--frames",
        type=parse_positive_int,
        default=100,
        help="number of frames to time (%(default)s)",
    )
    add = parser.add_argument_group("node settings").add_argument
    add("--model", default="default", help="model name or file (the node's default)")
    add("--device", default="auto", choices=("auto", "cpu", "cuda"), help="(auto)")
    add("--input-size", default="default", metavar="WxH", help="network input size (the model's)")
    add("--regroup", default="", metavar="GROUPS", help="class grouping to apply")
    add(
        "--cores",
        type=parse_positive_int,
        default=2,
        help="CPU cores for all processes (%(default)s)",
    )
    add = parser.add_argument_group("additional measurements").add_argument
    add("--peer", type=Path, metavar="FILE.onnx", help="baseline network with fixed input shapes")
    add("--labelled", type=Path, metavar="BAG", help="evaluate the same settings on this bag")
    add(
        "--in-process",
        action="store_true",
        help="time segmentation of a decoded frame, without ROS",
    )
    add("--encoder-peer", type=Path, metavar="FILE.onnx", help="the same encoder at the same size")
    add(
        "--hha-peer",
        nargs=2,
        metavar=("PYTHON", "FOLDER"),
        help="interpreter and clone of Depth2HHA-python",
    )
    add("--json", action="store_true", help="print the results as JSON")
    args = parser.parse_args()
    if args.bag and args.size:
        parser.error("--size applies to the synthetic scene and cannot be combined with --bag")
    if args.stereo and (args.input != "raw" or args.hha_peer):
        parser.error("--input and --hha-peer cannot be combined with --stereo")
    if args.encoder_peer and args.device != "cpu":
        parser.error("--encoder-peer requires --device cpu")
    return args


def main() -> None:
    args = parse_arguments()
    try:
        with tempfile.TemporaryDirectory() as directory:
            report = run_benchmark(args, Path(directory))
    except (OSError, RuntimeError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"benchmark: {error}")
    print(json.dumps(report, indent=2) if args.json else format_report(report))


if __name__ == "__main__":
    main()
