"""`replay` and `demo` are invisible to other processes, and killed nodes leave nothing behind."""

import os
import re
import signal
import socket
import struct
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest
import ros_client as ros


def find_child(process):
    """Returns the PID of the child of any thread of `process`, or None."""
    with suppress(OSError):
        for path in Path(f"/proc/{process.popen.pid}/task").glob("*/children"):
            if children := path.read_text().split():
                return int(children[0])
    return None


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def list_open_files(pid):
    targets = []
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            targets.append(os.readlink(path))
    return targets


def list_udp_addresses(pid):
    """Returns the local (host, port) of each UDP socket of a process."""
    links = list_open_files(pid)
    rows = [line.split() for line in Path("/proc/net/udp").read_text().splitlines()[1:]]
    addresses = [row[1].split(":") for row in rows if f"socket:[{row[9]}]" in links]
    return {
        (socket.inet_ntoa(struct.pack("I", int(host, 16))), int(port, 16))
        for host, port in addresses
    }


def list_segments(pid):
    """Returns the shared-memory segments that a process has created."""
    links = list_open_files(pid)
    matches = (re.fullmatch(r"(/dev/shm/fast\w+_[0-9a-f]{16})_el", link) for link in links)
    return [Path(match[1]) for match in matches if match]


def wait_for_node(listener, player):
    """Returns the PID of the player's node, once that has loaded its model."""
    listener.wait_until(
        lambda: " classes, " in player.log_path.read_text(), "the node", 300, player
    )
    return find_child(player)


@pytest.mark.parametrize("program", ["replay", "replay_node"])
def test_replay_is_invisible_and_its_node_ends_with_it(program, room, tmp_path):
    if program == "replay":
        command = ["scene_labeler", "replay", room.bag, "--rate", "0.001"]
    else:
        command = ["replay_node", "--ros-args", "-p", f"bag:={room.bag}", "-p", "rate:=0.001"]
    env = {
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "FASTRTPS_DEFAULT_PROFILES_FILE": str(ros.write_loopback_profile(tmp_path)),
        "ROS_STATIC_PEERS": "127.0.0.1",
    }
    with (
        closing(ros.Listener((ros.COLOUR, ros.MASK))) as listener,
        ros.run_process(command, tmp_path / "log", env) as player,
    ):
        node_pid = wait_for_node(listener, player)
        listener.spin_for(3)
        assert not any(listener.received_messages.values())
        assert set(listener.node.get_node_names()) == {"client"}
        for pid in (player.popen.pid, node_pid):
            hosts, ports = zip(*list_udp_addresses(pid), strict=True)
            # Receiving ports are below those of every ROS domain. Sending ports are ephemeral.
            assert set(hosts) == {"127.0.0.1"}
            assert min(ports) < 7400 and not any(7400 <= port < 32768 for port in ports)
        player.popen.kill()
        listener.wait_until(lambda: not is_running(node_pid), "the node's exit", 10)


def test_concurrent_demos_receive_only_their_own_frames(room, street, tmp_path):
    with ExitStack() as stack:
        processes = [
            stack.enter_context(
                ros.run_process(
                    ["scene_labeler", "demo", scene.bag, "--out", tmp_path / name],
                    tmp_path / f"{name}.log",
                )
            )
            for name, scene in (("room", room), ("street", street))
        ]
        for process in processes:
            assert process.popen.wait(300) == 0, process.log_path.read_text()
            assert float(re.search(r"on ([\d.]+)% of", process.log_path.read_text())[1]) > 70


def test_segments_of_killed_nodes_are_removed_and_live_ones_kept(tmp_path):
    env = {
        "FASTRTPS_DEFAULT_PROFILES_FILE": str(ros.write_loopback_profile(tmp_path)),
        "FASTDDS_DEFAULT_PROFILES_FILE": str(tmp_path / "fastdds_loopback.xml"),
    }
    stale_segments = []
    with closing(ros.Listener(())) as listener:
        live_segments = list_segments(os.getpid())
        for index in range(3):
            with ros.run_node(tmp_path / "log", env=env) as node:
                pid = node.popen.pid
                listener.wait_until(
                    lambda pid=pid: any(path.exists() for path in list_segments(pid)),
                    "a segment",
                    60,
                    node,
                )
                assert not any(path.exists() for path in stale_segments)
                stale_segments = list_segments(pid)
                node.popen.send_signal(signal.SIGKILL if index < 2 else signal.SIGINT)
                node.popen.wait(60)
            if index == 1:
                # A peer that detects the node's death deletes only the lock file.
                for path in stale_segments:
                    Path(f"{path}_el").unlink(missing_ok=True)
        assert live_segments and all(path.exists() for path in live_segments)
