"""Runs the measurements selected on the command line."""

from __future__ import annotations

import json
import os
import platform
import re
import subprocess
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from ros_client import (
    FORECAST_MASK,
    MASK,
    STATS,
    Client,
    Frame,
    SerialisedFrame,
    isolate_dds,
    run_node,
)

from .cameras import INPUT_MODES, encode_frame, generate_bag, load_frames
from .live import HORIZON_NS, LiveNode
from .runners import OpenVinoNetwork, run_timed_program, summarise, time_interleaved

STAGES = ("wait", "decode", "prepare", "network", "output", "total")
HHA_FRAME_COUNT = 7  # the peer takes seconds per frame

Report = dict[str, Any]


def run_benchmark(args: Namespace, directory: Path) -> Report:
    report: Report = {"cpu": _read_cpu_name(), "cores": _pin_to_first_cores(args.cores)}
    isolate_dds(directory)
    bag = args.bag or generate_bag(args.stereo, args.size, directory)
    frames = load_frames(bag, args.stereo, directory)
    report |= _measure_end_to_end(args, frames, directory)

    options = ["--model", args.model, "--device", args.device, "--input-size", args.input_size]
    options += ["--threads", str(args.cores)]
    stages_executable = Path(os.environ["CARGO_TARGET_DIR"], "release/examples/stages")
    if args.in_process:
        with run_timed_program([stages_executable, "frame", bag, *options]) as runner:
            report["in_process"] = summarise(*time_interleaved([runner], args.frames))
    if args.encoder_peer:
        with run_timed_program([stages_executable, "encoder", bag, *options]) as runner:
            peer = OpenVinoNetwork(args.encoder_peer, args.cores)
            report["encoder"] = _compare_times(*time_interleaved([runner, peer], args.frames))
    if args.hha_peer:
        python, clone_directory = args.hha_peer
        script = [python, Path(__file__).with_name("hha_peer.py"), clone_directory]
        with (
            run_timed_program([stages_executable, "hha", bag, *options]) as runner,
            run_timed_program([*script, _save_depth_frame(frames[0], directory)]) as hha_peer,
        ):
            report["hha"] = _compare_times(
                *time_interleaved([runner, hha_peer], HHA_FRAME_COUNT, round_frames=1)
            )
    if args.labelled:
        command = ["scene_labeler", "eval", args.labelled, "--json", *options]
        scores = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        report["accuracy"] = {key: scores[key] for key in ("miou", "frames", "calibration_error")}
    return report


def _measure_end_to_end(
    args: Namespace, frames: Sequence[Frame | SerialisedFrame], directory: Path
) -> Report:
    peers = [OpenVinoNetwork(args.peer, args.cores)] if args.peer else []
    encoded_frames = [encode_frame(args.input, frame) for frame in frames]
    camera_names = [f"camera{index}" for index in range(args.cameras) if args.cameras > 1]
    parameters = {
        "model": args.model,
        "device": args.device,
        "input_size": args.input_size,
        "threads": args.cores,
        "horizon": HORIZON_NS / 1e9,
        "regroup": args.regroup,
        "cameras": ",".join(camera_names),
        **INPUT_MODES[args.input],
    }
    camera_prefixes = [f"{name}/" for name in camera_names] or [""]
    outputs = [MASK, *[FORECAST_MASK] * args.stereo, *(f"semantic/{name}" for name in args.output)]
    client = Client(
        [prefix + topic for prefix in camera_prefixes for topic in (*outputs, STATS)],
        inputs=[
            prefix + topic for prefix in camera_prefixes for topic in encoded_frames[0].cdr_by_topic
        ],
        camera_prefix=camera_prefixes[-1],
    )
    executable, start_time = "stereo_node" if args.stereo else "rgbd_node", time.perf_counter()
    with closing(client), run_node(directory / "log", parameters, None, (), executable) as process:
        client.wait_until_ready(process)
        node = LiveNode(client, process, encoded_frames, outputs, camera_prefixes)
        times, *times_by_peer = time_interleaved([node, *peers], args.frames)
        peak_memory_mb = process.read_memory_mb("VmHWM")
        idle_percent = node.measure_idle_percent(max(times) / 1000)
        ready_line = re.findall(r"ready: (.*)", process.log_path.read_text())[0]

    stages = {name: [getattr(stats, f"{name}_ms") for stats in node.stats] for name in STAGES}
    network_ms = np.reshape(stages["network"], (len(times), -1)).sum(axis=1)
    quarters = np.array_split(node.resident_mb, min(4, len(times)))
    node_report = {
        **parameters,
        **summarise(times),
        "ready": ready_line,
        "first_ms": times[0],
        "stages_ms": {name: float(np.median(values)) for name, values in stages.items()},
        "stages_p99_ms": {
            name: float(np.percentile(values, 99)) for name, values in stages.items()
        },
        "outside_network_percent": 100 * float(np.median(1 - network_ms / times)),
        "start_up_s": node.first_output_time - start_time,
        "idle_percent": idle_percent,
        "peak_memory_mb": peak_memory_mb,
        "memory_by_quarter_mb": [round(np.median(values)) for values in quarters],
    }
    report: Report = {"frames": args.frames, "image_size": node.image_size, "node": node_report}
    for peer, peer_times_ms in zip(peers, times_by_peer, strict=True):
        report["peer"] = {
            "file": args.peer.name,
            "precision": peer.precision,
            **summarise(peer_times_ms),
        }
        report["ratio"] = _compare_times(times, peer_times_ms)["ratio"]
    return report


def _compare_times(our_times_ms: Sequence[float], peer_times_ms: Sequence[float]) -> Report:
    ratio = float(np.median(our_times_ms) / np.median(peer_times_ms))
    return {"ours": summarise(our_times_ms), "peer": summarise(peer_times_ms), "ratio": ratio}


def _save_depth_frame(frame: Frame | SerialisedFrame, directory: Path) -> Path:
    """Writes the depth image and its camera matrix for hha_peer.py."""
    assert isinstance(frame, Frame)
    scale = frame.depth.shape[1] / frame.colour.shape[1]
    fx, fy, cx, cy = (scale * value for value in frame.intrinsics)
    depth_m = frame.depth / 1000 if frame.depth.dtype.kind == "u" else np.nan_to_num(frame.depth)
    np.savez(directory / "frame.npz", matrix=[[fx, 0, cx], [0, fy, cy], [0, 0, 1]], metres=depth_m)
    return directory / "frame.npz"


def _pin_to_first_cores(core_count: int) -> list[int]:
    """Sets the CPU affinity of all current threads. New threads and children inherit it."""
    allowed_cores = sorted(os.sched_getaffinity(0))
    if core_count > len(allowed_cores):
        raise ValueError(f"--cores is {core_count}, but only {len(allowed_cores)} are available")
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), allowed_cores[:core_count])
    return allowed_cores[:core_count]


def _read_cpu_name() -> str:
    match = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return match[1] if match else platform.machine()
