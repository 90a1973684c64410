"""The roster as JSON: for `worldshard status`, and for Prometheus's service discovery."""

from collections.abc import Mapping
from typing import Any

from cluster.coordinator.gateway_scaler import Url
from cluster.coordinator.messages import Process
from cluster.coordinator.roster import MemberSlot
from shard.machine import COORDINATOR, STORE, Address, Role

_ALWAYS = {Role.REGION: ("entities", "ghosts", "players", "load"), Role.GATEWAY: ("clients",)}


def describe(
    seats: Mapping[Address, MemberSlot], coordinator: Process, gateway_url: Url
) -> dict[str, Any]:
    regions, gateways = [], []
    for address, seat in sorted(seats.items()):
        if address.role == Role.REGION:
            bounds = seat.report.bounds if seat.report else None
            regions.append({"id": address.number, "bounds": bounds, **_member(address, seat)})
        elif address.role == Role.GATEWAY:
            url = gateway_url(address.number, seat.process.node if seat.process else None)
            gateways.append({"id": address.number, "url": url, **_member(address, seat)})
    return {
        "regions": regions,
        "gateways": gateways,
        "store": _member(STORE, seats.get(STORE, MemberSlot())),
        "coordinator": {
            "state": "running",
            "node": coordinator.node,
            "node_id": coordinator.node_id,
            "pid": coordinator.pid,
        },
    }


def targets(
    seats: Mapping[Address, MemberSlot], coordinator: Process, world: str
) -> list[dict[str, Any]]:
    """A member that is down stays listed, so that Prometheus shows it as down."""
    processes = {COORDINATOR: coordinator} | {
        address: seat.process for address, seat in seats.items() if seat.process
    }
    return [
        {
            "targets": [process.metrics],
            "labels": {"world": world, "role": at.role.value, "instance": str(at)},
        }
        for at, process in processes.items()
    ]


def _member(address: Address, seat: MemberSlot) -> dict[str, Any]:
    return {
        "state": seat.state,
        "node": seat.process.node if seat.process else None,
        "node_id": seat.process.node_id if seat.process else None,
        "pid": seat.process.pid if seat.process else None,
        "restarts": seat.restarts,
        "last_failure": seat.cause,
        "trouble": seat.report.trouble if seat.report else None,
        **dict.fromkeys(_ALWAYS.get(address.role, ()), 0),
        **(seat.report.stats if seat.report else {}),
    }
