"""Soak test: overloads a live rgbd_node, then checks its memory, latency and frame counters.

The camera publishes at three times the node's throughput. Its bag loops, it restarts every 30 s at
another resolution, and 1% of its images are corrupt. The exit status is 1 if a check fails.
"""

from __future__ import annotations

import argparse
import itertools
import random
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from benchmark.cameras import generate_bag, load_frames
from benchmark.live import FRAME_PERIOD_NS, LiveNode
from ros_client import (
    COLOUR,
    MASK,
    Client,
    Frame,
    Listener,
    Process,
    isolate_dds,
    run_node,
    watch_diagnostics,
)

OVERLOAD_FACTOR = 3
SESSION_S = 30  # between restarts of the camera
LOOP_FRAMES = 100
CORRUPT_FRACTION = 0.01


@dataclass
class SoakStats:
    sent_count: int = 0
    corrupt_count: int = 0
    latencies_ms: list[float] = field(default_factory=list)
    resident_mb: list[float] = field(default_factory=list)


def crop_and_downscale(frame: Frame) -> Frame:
    """Crops a 4:3 frame to 16:9 and halves its resolution."""
    fx, fy, cx, cy = frame.intrinsics
    crop_rows = frame.colour.shape[0] // 8
    rows = slice(crop_rows, -crop_rows, 2)
    return Frame(
        frame.colour[rows, ::2],
        frame.depth[rows, ::2],
        (fx / 2, fy / 2, cx / 2, (cy - crop_rows) / 2),
    )


def corrupt_message(message: bytes, rng: random.Random) -> bytes:
    """Truncates `message`, or overwrites 16 bytes of its header or its size and encoding."""
    start = rng.choice([12, 40])
    overwritten = message[:start] + b"\xfe" * 16 + message[start + 16 :]
    return rng.choice([message[: rng.randrange(4, len(message) // 2)], overwritten])


def run_camera_session(
    node: Process, frames: Sequence[Frame], rate_hz: float, stats: SoakStats
) -> None:
    """Publishes for SESSION_S seconds from a new DDS participant, like a restarted driver."""
    rng, send_times = random.Random(stats.sent_count), {}
    with closing(Client((MASK,))) as camera:
        camera.wait_until_ready(node)
        start, masks = time.perf_counter(), camera.received_messages[MASK]
        for index in range(int(SESSION_S * rate_hz)):
            stamp = 10**9 + index % LOOP_FRAMES * FRAME_PERIOD_NS
            messages = frames[index % len(frames)].serialise(stamp)
            if rng.random() < CORRUPT_FRACTION:
                messages[COLOUR] = corrupt_message(messages[COLOUR], rng)
                stats.corrupt_count += 1
            send_times[stamp] = time.perf_counter()
            camera.publish(messages)
            stats.sent_count += 1
            camera.spin_for(max(start + (index + 1) / rate_hz - time.perf_counter(), 1e-3))
            latencies_ms = [
                (mask.time - send_times[mask_stamp]) * 1000
                for mask_stamp, mask in masks.items()
                if mask_stamp in send_times
            ]
            stats.latencies_ms += latencies_ms
            stats.resident_mb += [node.read_memory_mb("VmRSS")] * len(latencies_ms)
            masks.clear()
        camera.spin_for(0.5)


def run_soak_test(minutes: float, bag: Path | None, directory: Path) -> dict[str, bool]:
    """Returns whether each check passed, keyed by its description."""
    isolate_dds(directory)
    loaded = load_frames(bag or generate_bag(False, None, directory), False, directory)
    frames = [frame for frame in loaded if isinstance(frame, Frame)]
    with run_node(directory / "node.log") as node, closing(Listener(())) as listener:
        diagnostics = watch_diagnostics(listener)
        with closing(Client()) as client:
            client.wait_until_ready(node)
            live_node = LiveNode(client, node, frames)
            times_ms = [live_node.time_frame_ms() for _ in range(20)]
        rate_hz, stats = (
            OVERLOAD_FACTOR * 1000 / float(np.median(times_ms)),
            SoakStats(sent_count=len(times_ms)),
        )
        frame_sets = itertools.cycle([frames, [crop_and_downscale(frame) for frame in frames]])
        end = time.monotonic() + 60 * minutes
        while time.monotonic() < end:
            run_camera_session(node, next(frame_sets), rate_hz, stats)
        listener.spin_for(4)
        status = diagnostics["rgbd_node: camera"]

    drops = {
        key.split()[1]: int(count) for key, count in status.items() if key.startswith("dropped")
    }
    published, received = int(status["published"]), int(status["received"])
    memory = [round(np.median(window)) for window in np.array_split(stats.resident_mb, 5)]
    latency = [round(np.median(window)) for window in np.array_split(stats.latencies_ms, 5)]
    checks = [
        (
            f"the node ran {minutes:g} minutes at {rate_hz:.1f} Hz, and exited with 0",
            not node.popen.returncode,
        ),
        (f"memory varies by under 5%: {memory} MB in 5 windows", max(memory) < 1.05 * min(memory)),
        (f"latency grows by under 10%: {latency} ms in 5 windows", latency[-1] < 1.1 * latency[0]),
        (
            f"all {stats.sent_count} frames were received, {stats.corrupt_count} of them corrupt",
            received == stats.sent_count,
        ),
        (
            f"{published} were published, and the rest dropped: {drops}",
            received == published + sum(drops.values()),
        ),
    ]
    return dict(checks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="test duration (%(default)s)")
    parser.add_argument("--bag", type=Path, help="an RGB-D bag (a synthetic room)")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        checks = run_soak_test(args.minutes, args.bag, Path(directory))
    for description, passed in checks.items():
        print("yes" if passed else "NO ", description)
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()
