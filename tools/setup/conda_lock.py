"""Writes and installs lock files of conda-forge packages.

    conda_lock.py pin LOCK_FILE [--no-deps] SPEC...
    conda_lock.py install LOCK_FILE PREFIX DOWNLOAD_DIRECTORY

Each line of a lock file is `SHA256 SUBDIR/FILE_NAME`.
"""

import argparse
import asyncio
from pathlib import Path

import rattler

CHANNEL = rattler.Channel("conda-forge")
OLDEST_GLIBC = "2.28"
TIMEOUT_S = 1800


async def pin_packages(lock_file: Path, specs: list[str], no_deps: bool) -> None:
    if no_deps:
        matches = await rattler.Gateway().query([CHANNEL], ["linux-64"], specs, recursive=False)
        records = [max(matches[0], key=lambda record: record.file_name)]
    else:
        name, version = rattler.PackageName("__glibc"), rattler.Version(OLDEST_GLIBC)
        glibc = rattler.GenericVirtualPackage(name, version, rattler.BuildString("0"))
        records = await rattler.solve(
            [CHANNEL], specs, platforms=["linux-64", "noarch"], virtual_packages=[glibc]
        )
    records.sort(key=lambda record: record.file_name)
    lock_file.write_text("".join(f"{r.sha256.hex()} {r.subdir}/{r.file_name}\n" for r in records))


def parse_record(line: str) -> rattler.RepoDataRecord:
    sha256, path = line.split()
    subdir, file_name = path.split("/")
    name, version, build = file_name.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
    package = rattler.PackageRecord(
        name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(sha256)
    )
    return rattler.RepoDataRecord(package, file_name, CHANNEL.base_url + path, CHANNEL.base_url)


async def install_packages(lock_file: Path, prefix: Path, download_directory: Path) -> None:
    records = [parse_record(line) for line in lock_file.read_text().splitlines()]
    client = rattler.Client([rattler.networking.RetryMiddleware()], timeout=TIMEOUT_S)
    await rattler.install(records, prefix, download_directory, client=client, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("command", choices=["pin", "install"])
    parser.add_argument("lock_file", type=Path)
    parser.add_argument("--no-deps", action="store_true")
    parser.add_argument("operands", nargs="+")
    args = parser.parse_intermixed_args()
    if args.command == "pin":
        asyncio.run(pin_packages(args.lock_file, args.operands, args.no_deps))
    else:
        asyncio.run(install_packages(args.lock_file, *map(Path, args.operands)))


if __name__ == "__main__":
    main()
