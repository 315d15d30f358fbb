"""Runs nodes and other commands in the background."""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .dds import Environment


@dataclass(frozen=True)
class Process:
    """A child process and the log file that receives its stdout and stderr."""

    popen: subprocess.Popen[bytes]
    log_path: Path

    def read_memory_mb(self, key: str) -> float:
        """Returns the field `key` of /proc/PID/status, such as VmRSS, in MB."""
        status = Path(f"/proc/{self.popen.pid}/status").read_text()
        return int(re.findall(rf"{key}:\s*(\d+) kB", status)[0]) * 1024 / 1e6

    def check_alive(self) -> None:
        if (status := self.popen.poll()) is not None:
            raise RuntimeError(
                f"{self.popen.args!r} exited with {status}:\n{self.log_path.read_text()}"
            )


@contextmanager
def run_process(
    command: Sequence[str], log_path: Path, env: Environment | None = None
) -> Iterator[Process]:
    """Runs a command, then stops it with SIGINT, or kills it if that takes over 15 seconds."""
    merged = {**os.environ, **(env or {})}
    variables = {name: value for name, value in merged.items() if value is not None}
    with log_path.open("wb") as file:
        popen = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=variables
        )
    try:
        yield Process(popen, log_path)
    finally:
        popen.send_signal(signal.SIGINT)
        try:
            popen.wait(15)
        except subprocess.TimeoutExpired:
            popen.kill()
            popen.wait()


@contextmanager
def run_node(
    log_path: Path,
    parameters: Mapping[str, object] | None = None,
    env: Environment | None = None,
    ros_args: Sequence[str] = (),
    executable: str = "rgbd_node",
) -> Iterator[Process]:
    """Runs a node. Parameters keep their Python types, and paths are passed as strings."""
    command = [executable, "--ros-args", *ros_args]
    for name, value in (parameters or {}).items():
        command += ["-p", f"{name}:={json.dumps(value, default=str, ensure_ascii=False)}"]
    with run_process(command, log_path, env) as node:
        yield node
