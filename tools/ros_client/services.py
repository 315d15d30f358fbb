"""A node's services, parameters and diagnostics."""

# rclpy is only partly annotated.
# mypy: allow-untyped-calls

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.parameter import Parameter, parameter_value_to_python

from .client import Listener


def call_service(listener: Listener, service_type: Any, name: str, **request: object) -> Any:
    existing_clients = [client for client in listener.node.clients if client.srv_name == name]
    service = (
        existing_clients[0] if existing_clients else listener.node.create_client(service_type, name)
    )
    if not existing_clients:
        listener.wait_until(service.service_is_ready, name, 30)
        listener.spin_for(0.3)  # DDS matching can complete later on the node's side
    future = service.call_async(service_type.Request(**request))
    listener.wait_until(future.done, name, 30)
    return future.result()


def get_parameters(listener: Listener, node: str, names: Sequence[str]) -> dict[str, object]:
    values = call_service(listener, GetParameters, f"/{node}/get_parameters", names=names).values
    return dict(zip(names, map(parameter_value_to_python, values), strict=True))


def set_parameter(listener: Listener, node: str, name: str, value: Any) -> Any:
    """Returns a SetParametersResult."""
    parameter = Parameter(name, value=value).to_parameter_msg()
    return call_service(
        listener, SetParameters, f"/{node}/set_parameters", parameters=[parameter]
    ).results[0]


def watch_diagnostics(listener: Listener) -> dict[str, dict[str, str]]:
    """Returns each status's latest values, level, message and stamp, updated on every spin."""
    statuses: dict[str, dict[str, str]] = {}

    def on_diagnostics(array: Any) -> None:
        for status in array.status:
            values = {
                "level": str(status.level[0]),
                "message": status.message,
                "stamp": str(array.header.stamp.sec),
            }
            for pair in status.values:
                values[pair.key] = f"{values.get(pair.key, '')} {pair.value}".strip()
            statuses[status.name] = values

    listener.node.create_subscription(DiagnosticArray, "/diagnostics", on_diagnostics, 10)
    return statuses
