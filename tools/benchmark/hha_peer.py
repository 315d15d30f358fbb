"""Times Depth2HHA-python once per stdin line. Arguments: its directory, and an .npz frame."""

import sys
import time

import numpy as np


def main(directory: str, frame_file: str) -> None:
    sys.path.insert(0, directory)
    from getHHA import getHHA

    frame = np.load(frame_file)
    camera_matrix, depth_m = frame["matrix"], frame["metres"]
    for _ in sys.stdin:
        start = time.perf_counter()
        with np.errstate(all="ignore"):
            getHHA(camera_matrix, depth_m, depth_m)
        print((time.perf_counter() - start) * 1000, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
