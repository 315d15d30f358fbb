"""Baseline runners, and interleaved timing of several runners."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np

ISAS_WITHOUT_BF16 = ("SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX512_CORE", "AVX512_CORE_VNNI")
WARM_UP_FRAMES = 2
ROUND_FRAMES = 10
COOLDOWN_S = 0.3  # a peer's idle threads spin for up to 0.2 s, which would slow the next runner


class Runner(Protocol):
    def time_frame_ms(self) -> float: ...


class OpenVinoNetwork:
    """An ONNX network in OpenVINO on the CPU, with random inputs."""

    def __init__(self, path: Path, core_count: int) -> None:
        # Blocking this import disables OpenVINO's telemetry.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino  # imported lazily: it reads the CPU affinity at import time

        core = openvino.Core()
        # OpenVINO obeys ONEDNN_MAX_CPU_ISA, but still lists all the CPU's capabilities.
        has_bf16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        has_bf16 &= os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() not in ISAS_WITHOUT_BF16
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": core_count,
            "ENABLE_HYPER_THREADING": True,  # in case the chosen cores are SMT siblings
            "INFERENCE_PRECISION_HINT": "bf16" if has_bf16 else "f32",
        }
        model = core.compile_model(str(path), "CPU", settings)
        self.precision: str = model.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        self._request = model.create_infer_request()
        rng = np.random.default_rng(0)
        for port in model.inputs:
            if (shape := port.partial_shape).is_dynamic:
                raise ValueError(f"{path}: {port.any_name} needs a fixed shape, found {shape}")
            values = self._request.get_tensor(port).data
            values[...] = rng.random(values.shape)
        _warm_up(self)

    def time_frame_ms(self) -> float:
        start = time.perf_counter()
        self._request.infer(share_outputs=True)  # no copy of the output
        return (time.perf_counter() - start) * 1000


class _TimedProgram:
    def __init__(self, popen: subprocess.Popen[str]) -> None:
        self._popen = popen

    def time_frame_ms(self) -> float:
        assert self._popen.stdin and self._popen.stdout
        print(file=self._popen.stdin, flush=True)
        if line := self._popen.stdout.readline():
            return float(line)
        raise RuntimeError(f"{self._popen.args!r} exited with {self._popen.wait()}")


@contextmanager
def run_timed_program(command: Sequence[str | Path]) -> Iterator[Runner]:
    """Runs a program that does one iteration per stdin line and prints its duration in ms."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as popen:
        yield _warm_up(_TimedProgram(popen))


def _warm_up(runner: Runner) -> Runner:
    for _ in range(WARM_UP_FRAMES):
        runner.time_frame_ms()
    return runner


def time_interleaved(
    runners: Sequence[Runner], frame_count: int, round_frames: int = ROUND_FRAMES
) -> list[list[float]]:
    """Times the runners in alternating rounds, so that CPU speed drift affects all equally."""
    times: list[list[float]] = [[] for _ in runners]
    for completed in range(0, frame_count, round_frames):
        for runner, runner_times in zip(runners, times, strict=True):
            runner_times += [
                runner.time_frame_ms() for _ in range(min(round_frames, frame_count - completed))
            ]
            time.sleep(COOLDOWN_S)
    return times


def summarise(times_ms: Sequence[float]) -> dict[str, float]:
    return {"median_ms": float(np.median(times_ms)), "p99_ms": float(np.percentile(times_ms, 99))}
