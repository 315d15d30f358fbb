"""A camera on another host: republishes one compressed frame and prints each mask's stamp."""

import sys
import time

import encoders
import numpy as np
import ros_client as ros
from routes import copy_with_stamp

arrays = np.load(sys.argv[1])
frame = ros.Frame(arrays["colour"], arrays["depth"], tuple(arrays["intrinsics"]))
messages = {
    ros.CAMERA_INFO: frame.to_messages(0)[ros.CAMERA_INFO],
    f"{ros.DEPTH}/compressedDepth": encoders.encode_compressed_depth(frame.depth, "16UC1", "png"),
    f"{ros.COLOUR}/compressed": encoders.make_compressed_image(
        "jpeg", encoders.encode_image(frame.colour, "jpeg")
    ),
}
listener = ros.Listener([ros.MASK])
publishers = {
    topic: listener.node.create_publisher(type(message), topic, 2)
    for topic, message in messages.items()
}
while True:
    stamp = time.time_ns()
    for topic, message in messages.items():
        publishers[topic].publish(copy_with_stamp(message, stamp))
    listener.spin_for(0.3)
    for stamp in list(listener.received_messages[ros.MASK]):
        np.save(sys.argv[2], ros.to_array(listener.receive(ros.MASK, stamp)))
        print(f"mask {stamp}", flush=True)
    listener.received_messages[ros.MASK].clear()
