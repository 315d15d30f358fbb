"""Measures a live node's latency from a client process."""

from __future__ import annotations

import itertools
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ros_client import FORECAST_MASK, MASK, STATS, Client, Frame, Process, SerialisedFrame

FRAME_PERIOD_NS = 100_000_000
HORIZON_NS = 300_000_000
IDLE_DURATION_S = 3


class LiveNode:
    """Publishes one frame under every camera prefix ("name/"), then waits for all outputs."""

    def __init__(
        self,
        client: Client,
        process: Process,
        frames: Sequence[Frame | SerialisedFrame],
        outputs: Sequence[str] = (MASK,),
        camera_prefixes: Sequence[str] = ("",),
    ) -> None:
        self._client, self._process = client, process
        self._outputs, self._camera_prefixes = outputs, camera_prefixes
        ping_pong = itertools.cycle([*frames, *frames[-2:0:-1]])
        self._frames = zip(itertools.count(10**9, FRAME_PERIOD_NS), ping_pong)
        self.stats: list[Any] = []
        self.resident_mb: list[float] = []
        self.image_size = ""
        self.first_output_time = 0.0  # time.perf_counter()

    def time_frame_ms(self) -> float:
        """Publishes the next frame, and returns the time until its last output is received."""
        stamp, frame = next(self._frames)
        expected_stamps = {
            prefix + topic: stamp + (HORIZON_NS if topic == FORECAST_MASK else 0)
            for prefix in self._camera_prefixes
            for topic in self._outputs
            if self.stats or topic != FORECAST_MASK  # the first frame has no forecast
        }
        messages = frame.serialise(stamp).items()
        payloads = {
            prefix + topic: data for prefix in self._camera_prefixes for topic, data in messages
        }
        start = time.perf_counter()
        self._client.publish(payloads)
        for topic, output_stamp in expected_stamps.items():
            self._client.wait_for_message(topic, output_stamp, process=self._process)
        for prefix in self._camera_prefixes:
            self.stats.append(self._client.receive(prefix + STATS, stamp, process=self._process))
        mask = self._client.receive(self._camera_prefixes[0] + MASK, stamp)
        self.image_size = f"{mask.width}x{mask.height}"
        self.resident_mb.append(self._process.read_memory_mb("VmRSS"))
        end = max(
            self._client.received_messages[topic].pop(output_stamp).time
            for topic, output_stamp in expected_stamps.items()
        )
        self.first_output_time = self.first_output_time or end
        return (end - start) * 1000

    def measure_idle_percent(self, frame_time_s: float) -> float:
        """Returns idle CPU use in percent of one core, after waiting for the rotation check."""

        def read_cpu_time_ns() -> int:
            threads = Path(f"/proc/{self._process.popen.pid}/task").iterdir()
            return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads)

        time.sleep(1 + 4 * frame_time_s)
        start_cpu_ns = read_cpu_time_ns()
        time.sleep(IDLE_DURATION_S)
        return (read_cpu_time_ns() - start_cpu_ns) / (IDLE_DURATION_S * 1e7)
