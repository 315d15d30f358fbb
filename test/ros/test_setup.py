"""The set-up scripts behind ./run and colcon, with mock GPUs, libtorch builds and ROS installs."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
REQUIREMENTS = REPOSITORY / "tools" / "requirements"


@pytest.fixture
def run_bash(tmp_path):
    """Runs a script after tools/environment.sh, with an empty cache and no ROS or libtorch."""

    def run_bash(script, **variables):
        environment = {"PATH": "/usr/bin:/bin", "SCENE_LABELER_CACHE": tmp_path, **variables}
        prelude = 'set -euo pipefail; repo=$0; source "$repo/tools/environment.sh"\n'
        command = ["bash", "-c", prelude + script, REPOSITORY]
        return subprocess.run(
            command, check=False, env=environment, cwd=tmp_path, capture_output=True, text=True
        )

    return run_bash


def write_libtorch(directory, version, has_cuda=False):
    header = directory / "include/torch/csrc/api/include/torch/version.h"
    header.parent.mkdir(parents=True)
    parts = zip(["MAJOR", "MINOR", "PATCH"], version.split("."), strict=True)
    header.write_text("".join(f"#define TORCH_VERSION_{name} {value}\n" for name, value in parts))
    (directory / "lib").mkdir()
    if has_cuda:
        (directory / "lib/libtorch_cuda.so").touch()
    return directory


def test_step_prints_one_line_and_runs_once_per_key(run_bash):
    result = run_bash("for key in a a b; do run_step_once marker $key installing seq 900; done")
    assert (result.returncode, result.stdout) == (0, "")
    assert result.stderr == "[run] installing\n" * 2


def test_failed_step_prints_its_log_and_resumes(run_bash, tmp_path):
    script = """
        install() { echo the cause; test -f fixed; touch finished; }
        run_step_once first key "step one" true
        run_step_once second key "step two" install"""
    failed = run_bash(script)
    assert failed.returncode == 1 and "the cause" in failed.stderr
    assert not (tmp_path / "finished").exists()

    (tmp_path / "fixed").touch()
    resumed = run_bash(script)
    assert (resumed.returncode, resumed.stderr) == (0, "[run] step two\n")


@pytest.mark.parametrize(
    ("driver", "capability", "has_pci_device", "installer", "message"),
    [
        (None, None, False, "install_cpu_libtorch", []),
        ("580.65.06", "7.5", True, "create_python_environment", []),
        ("1000.1", "12.0", True, "create_python_environment", []),
        ("535.183.01", "8.6", True, "install_cpu_libtorch", ["driver 580", "535.183.01"]),
        ("580.65.06", "6.1", True, "install_cpu_libtorch", ["7.5", "6.1"]),
        (None, None, True, "install_cpu_libtorch", ["driver 580", "no driver"]),
    ],
)
def test_libtorch_fits_the_gpu(run_bash, driver, capability, has_pci_device, installer, message):
    query = f"[[ $1 == *driver_version ]] && echo {driver} || echo {capability}"
    result = run_bash(f"""
        nvidia-smi() {{ {query if driver else "false"}; }}
        has_nvidia_pci_device() {{ {str(has_pci_device).lower()}; }}
        is_jetson() {{ false; }}
        uname() {{ echo x86_64; }}
        print_installer() {{ echo "$4"; }}
        select_private_libtorch print_installer""")
    assert (result.returncode, result.stdout.strip()) == (0, installer)
    assert bool(result.stderr) == bool(message)
    assert all(part in result.stderr for part in message)


@pytest.mark.parametrize(
    ("version", "has_cuda", "is_supported"),
    [
        ("2.11.0", True, True),
        ("2.12.1", False, True),
        ("2.12.1", True, False),
        ("2.5.1", False, False),
    ],
)
def test_libtorch_version_is_checked(run_bash, tmp_path, version, has_cuda, is_supported):
    libtorch = write_libtorch(tmp_path / "libtorch", version, has_cuda)
    result = run_bash("select_libtorch false", LIBTORCH=libtorch)
    assert (result.returncode == 0) == is_supported
    assert is_supported or ("2.11.0" in result.stderr and version in result.stderr)


def test_colcon_build_stops_on_the_wrong_libtorch(run_bash, tmp_path):
    libtorch = write_libtorch(tmp_path / "libtorch", "2.5.1")
    script = '"$repo/tools/build_executables.sh" install target'
    result = run_bash(script, LIBTORCH=libtorch, ROS_DISTRO="humble")
    assert result.returncode == 1 and "2.11.0" in result.stderr and "2.5.1" in result.stderr
    assert not (tmp_path / "target").exists()


def test_every_distribution_of_r2r_is_found(run_bash, tmp_path):
    command = ["cargo", "metadata", "--locked", "--format-version=1", "--features=ros"]
    command.append(f"--filter-platform={os.uname().machine}-unknown-linux-gnu")
    packages = json.loads(subprocess.check_output(command, cwd=REPOSITORY))["packages"]
    manifest = next(p["manifest_path"] for p in packages if p["name"] == "r2r_common")
    source = (Path(manifest).parent / "src/lib.rs").read_text()
    supported = re.findall(r'"(\w+)"', re.search(r"SUPPORTED_ROS_DISTROS:[^;]*", source)[0])
    assert "jazzy" in supported
    for name in supported:
        setup_file = tmp_path / name / name / "setup.bash"
        setup_file.parent.mkdir(parents=True)
        setup_file.write_text(f"export ROS_DISTRO={name} AMENT_PREFIX_PATH=/{name}")
        result = run_bash(f"source_installed_ros {name}; check_ros_distribution; echo $ROS_DISTRO")
        assert result.stdout.strip() == name

    refused = run_bash("ensure_ros", ROS_DISTRO="kilted", AMENT_PREFIX_PATH="/kilted")
    assert refused.returncode == 1 and "kilted" in refused.stderr and "jazzy" in refused.stderr


@pytest.mark.parametrize("source", sorted(REQUIREMENTS.glob("*.in")), ids=lambda path: path.stem)
def test_python_lock_pins_every_requirement_by_hash(source):
    entries = source.with_suffix(".txt").read_text().replace("\\\n", "").splitlines()
    assert all(re.match(r"[\w.-]+==\S+ .*--hash=sha256:", entry) for entry in entries)
    locked = {entry.split("==")[0] for entry in entries}
    required = [line for line in source.read_text().splitlines() if not line.startswith("-")]
    assert {line.split("==")[0].replace("_", "-") for line in required} <= locked


def test_private_environment_has_every_dependency():
    if Path(sys.prefix).parent.name != "private":
        pytest.skip("the system's ROS 2 is in use")
    command = [sys.executable, "-I", "-m", "pip", "check"]
    result = subprocess.run(command, check=False, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
