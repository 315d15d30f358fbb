"""Camera and node on two hosts, simulated by isolated network namespaces with one veth pair."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import ros_client as ros

# UDP only: shared memory transport would bypass the namespaces.
NETWORK_ENV = {
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
    "ROS_LOCALHOST_ONLY": None,
    "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4",
}
LEASE_S = 20  # Fast DDS removes a silent participant after this lease duration


def run_ip(arguments):
    return subprocess.run(
        ["ip", *arguments.split()], check=True, capture_output=True, text=True
    ).stdout


@pytest.fixture
def hosts():
    camera, computer = names = [f"scene_labeler_{os.getpid()}_{name}" for name in "ab"]
    try:
        run_ip(f"netns add {camera}")
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("network namespaces need `ip` and root")
    try:
        run_ip(f"netns add {computer}")
        run_ip(f"-n {camera} link add wire type veth peer name wire netns {computer}")
        for number, name in enumerate(names, 1):
            run_ip(f"-n {name} address add 192.0.2.{number}/24 dev wire")
            run_ip(f"-n {name} link set lo up")
            run_ip(f"-n {name} link set wire up")
        # Fast DDS ignores an interface that has no carrier yet.
        while not all("state UP" in run_ip(f"-n {name} link show wire") for name in names):
            time.sleep(0.1)
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], check=False)


def test_compressed_stream_recovers_after_link_outage(hosts, room, tmp_path):
    np.savez(tmp_path / "frame.npz", **vars(room.frame))
    camera_prefix, computer_prefix = (["ip", "netns", "exec", name] for name in hosts)
    script = [
        sys.executable,
        Path(__file__).with_name("remote_camera.py"),
        tmp_path / "frame.npz",
        tmp_path / "mask",
    ]
    with (
        ros.run_process(
            [*computer_prefix, "rgbd_node", "--ros-args", "-p", "use_compressed:=true"],
            tmp_path / "node.log",
            NETWORK_ENV,
        ) as node,
        ros.run_process([*camera_prefix, *script], tmp_path / "camera.log", NETWORK_ENV) as camera,
    ):

        def wait_for_mask_after(start_ns):
            while not any(
                int(stamp) > start_ns
                for stamp in re.findall(r"mask (\d+)", camera.log_path.read_text())
            ):
                node.check_alive()
                camera.check_alive()
                assert time.time_ns() - start_ns < 45e9, node.log_path.read_text()[-2000:]
                time.sleep(0.1)

        wait_for_mask_after(time.time_ns())
        run_ip(f"-n {hosts[0]} link set wire down")
        time.sleep(LEASE_S + 3)
        assert (
            "waiting for /rgb/image_rect_color/compressed: nothing publishes it"
            in node.log_path.read_text()
        )
        run_ip(f"-n {hosts[0]} link set wire up")
        wait_for_mask_after(time.time_ns())
    assert node.popen.returncode == 0
    is_floor = np.load(tmp_path / "mask.npy") == 1
    assert (room.ground_truth[is_floor] == "floor").mean() > 0.8
