"""Makes the ROS 2 wheels in this virtual environment usable from C and Rust, not only Python."""

import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy

PREFIX = Path(sys.prefix)
LIB = PREFIX / "lib"
PYTHON_ONLY = "__rosidl_generator_py"


def create_link(name: str, target: Path) -> None:
    if not (LIB / name).exists():
        (LIB / name).symlink_to(target)


def link_missing_libraries() -> None:
    create_link("librmw_implementation.so", LIB / "librmw_fastrtps_cpp.so")
    for library in Path(sysconfig.get_path("purelib")).glob("ros_*.libs/*"):
        create_link(library.name, library)


def drop_python_dependencies() -> None:
    """Some C libraries name Python's type support as needed, which cannot load outside Python."""
    for library in {path.resolve() for path in LIB.glob("*.so*")}:
        if PYTHON_ONLY in library.name:
            continue
        needed = subprocess.check_output(["patchelf", "--print-needed", library], text=True)
        for name in needed.split():
            if PYTHON_ONLY in name:
                subprocess.check_call(["patchelf", "--remove-needed", name, library])


def patch_cmake_include_paths() -> None:
    """The exported CMake targets hold the include paths of the machine that built the wheels."""
    directories = {
        r'/[^;"\s]*/numpy/_?core/include': numpy.get_include(),
        r'/[^;"\s]*/include/python3\.\d+': sysconfig.get_path("include"),
    }
    for file in (PREFIX / "share").rglob("*.cmake"):
        text = file.read_text()
        for pattern, directory in directories.items():
            text = re.sub(pattern, directory, text)
        file.write_text(text)


if __name__ == "__main__":
    link_missing_libraries()
    drop_python_dependencies()
    patch_cmake_include_paths()
    (PREFIX / "local_setup.sh").touch()  # colcon warns of a prefix that has none
