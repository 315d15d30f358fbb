"""Restricts DDS traffic to the loopback interface."""

from __future__ import annotations

import os
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

PACKAGE_PROFILE = Path(__file__).resolve().parents[2] / "config" / "fastdds.xml"
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_LOOPBACK_UDP = """
<transport_descriptor>
  <transport_id>loopback</transport_id>
  <type>UDPv4</type>
  <maxInitialPeersRange>32</maxInitialPeersRange>
  <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
</transport_descriptor>"""
_LOOPBACK_DISCOVERY = """
<builtin>
  <metatrafficUnicastLocatorList><locator/></metatrafficUnicastLocatorList>
  <initialPeersList>
    <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
  </initialPeersList>
</builtin>"""

Environment = Mapping[str, str | None]  # environment variable overrides; None unsets a variable

# Default Fast DDS settings, restricted to localhost by ROS environment variables.
DEFAULT_DDS_ENV: Environment = {
    **dict.fromkeys(PROFILE_VARIABLES),
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
    "ROS_LOCALHOST_ONLY": "1" if os.environ.get("ROS_DISTRO") == "humble" else None,
}


def isolate_dds(directory: Path, use_defaults: bool = False) -> None:
    """Restricts this process and its children to loopback, in an unused ROS domain.

    They use a loopback variant of config/fastdds.xml, written to `directory`, unless `use_defaults`
    is set. Fast DDS reads its profile once per process, so call this before creating a Client.
    """
    profile_overrides: Environment = {
        **dict.fromkeys(PROFILE_VARIABLES, str(write_loopback_profile(directory))),
        # Either ROS localhost setting would add another UDP transport to those in the profile.
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
        "ROS_LOCALHOST_ONLY": None,
    }
    overrides = {
        **(DEFAULT_DDS_ENV if use_defaults else profile_overrides),
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "ROS_DOMAIN_ID": str(_reserve_domain()),
        "ROS_DISCOVERY_SERVER": None,
        "ROS_STATIC_PEERS": None,
    }
    for name, value in overrides.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _reserve_domain() -> int:
    """Returns a domain that is not the user's, and has no participant on this host."""
    for domain in range(101, 0, -1):
        first_port = 7400 + 250 * domain
        # The domain's multicast port, its unicast ports, and last, a port that serves as a lock.
        ports = [first_port, *range(first_port + 10, first_port + 250)]
        if str(domain) == os.environ.get("ROS_DOMAIN_ID"):
            continue
        with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as lock:
            lock.bind(("127.0.0.1", ports.pop()))
            for port in ports:
                with socket.socket(type=socket.SOCK_DGRAM) as probe:
                    probe.bind(("127.0.0.1", port))
            lock.detach()  # keeps the port bound until this process exits
            return domain
    raise RuntimeError("every ROS domain from 1 to 101 is in use on this host")


def write_loopback_profile(directory: Path) -> Path:
    """Writes config/fastdds.xml with its built-in transports replaced by UDP on 127.0.0.1."""
    tree = ElementTree.parse(PACKAGE_PROFILE)
    for element in tree.iter():
        element.tag = element.tag.rpartition("}")[2]
    by_tag = {element.tag: element for element in tree.iter()}
    by_tag["transport_descriptors"].append(ElementTree.fromstring(_LOOPBACK_UDP))
    ElementTree.SubElement(by_tag["userTransports"], "transport_id").text = "loopback"
    by_tag["useBuiltinTransports"].text = "false"
    by_tag["rtps"].append(ElementTree.fromstring(_LOOPBACK_DISCOVERY))
    path = directory.resolve() / "fastdds_loopback.xml"
    tree.write(path)
    return path
