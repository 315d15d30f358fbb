"""Publishes frames and collects outputs."""

# rclpy is only partly annotated.
# mypy: allow-untyped-calls

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rclpy
from numpy.typing import NDArray
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message

from .messages import (
    CAMERA_INFO,
    COLOUR,
    DEPTH,
    LABEL_INFO,
    MASK,
    STATS,
    STEREO_INPUTS,
    Frame,
    SerialisedFrame,
    get_message_type,
    to_array,
)
from .processes import Process, run_process


class ReceivedMessage(NamedTuple):
    time: float  # receive time, from time.perf_counter()
    data: bytes  # CDR


class Listener:
    """Stores each topic's messages by stamp. Callbacks run only inside its blocking methods."""

    def __init__(self, topics: Sequence[str], reliable: bool = True, namespace: str = "") -> None:
        self._context = Context()
        self._context.init(args=[])
        self.node = rclpy.create_node("client", context=self._context, namespace=namespace)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        # Keyed by topic, then by stamp in ns.
        self.received_messages: dict[str, dict[int, ReceivedMessage]] = {}
        for topic in topics:
            self._subscribe(topic, _make_qos(reliable))

    def _subscribe(self, topic: str, qos: Any) -> None:
        messages_by_stamp = self.received_messages[topic] = {}

        def on_message(data: bytes) -> None:
            now = time.perf_counter()
            # All types start with a Header, so the stamp follows the 4-byte CDR header.
            sec, nanosec = np.frombuffer(data, "<i4", count=2, offset=4).tolist()
            messages_by_stamp[sec * 10**9 + nanosec] = ReceivedMessage(now, data)

        self.node.create_subscription(get_message_type(topic), topic, on_message, qos, raw=True)

    def wait_until(
        self,
        predicate: Callable[[], object],
        description: str,
        timeout: float,
        process: Process | None = None,
    ) -> None:
        """Spins until `predicate()`. Raises TimeoutError, or RuntimeError if `process` exits."""
        deadline = time.monotonic() + timeout
        while not predicate():
            if process:
                process.check_alive()
            if time.monotonic() > deadline:
                log_text = f":\n{process.log_path.read_text()}" if process else ""
                raise TimeoutError(
                    f"timed out after {timeout} s waiting for {description}{log_text}"
                )
            self._executor.spin_once(timeout_sec=0.1)

    def spin_for(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (remaining := deadline - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=remaining)

    def wait_for_message(
        self, topic: str, stamp_ns: int, timeout: float = 30, process: Process | None = None
    ) -> ReceivedMessage:
        """Waits for the message on `topic` with stamp `stamp_ns`, and returns it serialised."""
        messages_by_stamp = self.received_messages[topic]
        self.wait_until(
            lambda: stamp_ns in messages_by_stamp, f"{topic} at {stamp_ns} ns", timeout, process
        )
        return messages_by_stamp[stamp_ns]

    def receive(
        self, topic: str, stamp_ns: int, timeout: float = 30, process: Process | None = None
    ) -> Any:
        """Waits for the message on `topic` with stamp `stamp_ns`, and deserialises it."""
        data = self.wait_for_message(topic, stamp_ns, timeout, process).data
        return deserialize_message(data, get_message_type(topic))

    def close(self) -> None:
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()


class Client(Listener):
    """A simulated camera that publishes `inputs` and subscribes to the node's `outputs`."""

    def __init__(
        self,
        outputs: Sequence[str] = (MASK, STATS),
        reliable: bool = True,
        namespace: str = "",
        inputs: Sequence[str] = (CAMERA_INFO, DEPTH, COLOUR),
        camera_prefix: str = "",
    ) -> None:
        """`camera_prefix` is prepended to the label_info topic, for a multi-camera node."""
        super().__init__(outputs, namespace=namespace)
        # Subscribed last: its message implies that the node has discovered the other subscriptions.
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._label_info_topic = camera_prefix + LABEL_INFO
        self._subscribe(self._label_info_topic, latched)
        self._publishers = {
            topic: self.node.create_publisher(get_message_type(topic), topic, _make_qos(reliable))
            for topic in inputs
        }

    def wait_until_ready(self, node: Process, timeout: float = 300) -> Any:
        """Waits until the node loads its model and subscribes to the inputs. Returns LabelInfo."""
        self.wait_until(
            lambda: self.received_messages[self._label_info_topic], LABEL_INFO, timeout, node
        )
        for topic, publisher in self._publishers.items():
            self.wait_until(publisher.get_subscription_count, f"a subscriber to {topic}", 30, node)
        self.spin_for(0.3)  # DDS matching can complete later on the node's side
        return self.receive(
            self._label_info_topic, max(self.received_messages[self._label_info_topic])
        )

    def publish(self, messages: Mapping[str, Any]) -> None:
        """Publishes messages, or their CDR bytes, by topic."""
        for topic, message in messages.items():
            self._publishers[topic].publish(message)


def _make_qos(reliable: bool) -> Any:
    policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
    return QoSProfile(depth=30, reliability=policy)


def capture_frames(
    bag: Path, frame_count: int, log_path: Path, timeout: float = 120
) -> list[Frame]:
    """Plays a bag and returns `frame_count` frames, pairing colour and depth by nearest stamp."""
    with closing(Listener((COLOUR, DEPTH, CAMERA_INFO))) as listener:
        colours, depths, infos = listener.received_messages.values()
        with run_process(["scene_labeler", "play", str(bag), "--loop"], log_path) as player:
            listener.wait_until(
                lambda: infos and min(len(colours), len(depths)) >= frame_count,
                f"{frame_count} frames of {bag}",
                timeout,
                player,
            )
        info = listener.receive(CAMERA_INFO, min(infos))
        matrix = info.p.reshape(3, 4) if info.p[0] else info.k.reshape(3, 3)
        intrinsics = matrix[0, 0], matrix[1, 1], matrix[0, 2], matrix[1, 2]

        def get_nearest_image(topic: str, stamp_ns: int) -> NDArray[Any]:
            nearest_stamp = min(
                listener.received_messages[topic], key=lambda other: abs(other - stamp_ns)
            )
            return to_array(listener.receive(topic, nearest_stamp))

        stamps = sorted(colours)[:frame_count]
        return [
            Frame(get_nearest_image(COLOUR, stamp), get_nearest_image(DEPTH, stamp), intrinsics)
            for stamp in stamps
        ]


def capture_stereo_frames(
    bag: Path, frame_count: int, log_path: Path, timeout: float = 120
) -> list[SerialisedFrame]:
    """Plays a stereo bag and returns `frame_count` frames whose four messages share a stamp."""
    with closing(Listener(STEREO_INPUTS)) as listener:
        received = listener.received_messages

        def get_complete_stamps() -> list[int]:
            return sorted(set.intersection(*(set(by_stamp) for by_stamp in received.values())))

        with run_process(["scene_labeler", "play", str(bag), "--loop"], log_path) as player:
            listener.wait_until(
                lambda: len(get_complete_stamps()) >= frame_count,
                f"{frame_count} pairs of {bag}",
                timeout,
                player,
            )
        stamps = get_complete_stamps()[:frame_count]
        return [
            SerialisedFrame({topic: received[topic][stamp].data for topic in received})
            for stamp in stamps
        ]
