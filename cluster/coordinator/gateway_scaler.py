"""Starts the wanted gateways, and moves a gateway's clients away before it is retired."""

from collections.abc import Callable, Collection

from cluster.coordinator.member_table import MemberTable
from shard.machine import Address, Envelope, Role, gateway_address
from shard.messages.operation import Evacuate

EVACUATION_SECONDS = 30.0
"""A client that has not gone elsewhere by then loses its connection."""

GatewayUrl = Callable[[int, str | None], str]
"""Returns a gateway's URL, given its number and its node."""


class GatewayScaler:
    def __init__(self, members: MemberTable, url: GatewayUrl) -> None:
        self._members = members
        self._url = url
        self._leaving: dict[Address, float] = {}
        self.urls: dict[Address, str] = {}
        """Of the gateways that are to take clients."""

    def reconcile(self, count: int, drained: Collection[str], now: float) -> list[Envelope]:
        members = self._members
        wanted = [gateway_address(number) for number in range(count)]
        members.require(wanted, now)
        slots = {at: slot for at, slot in members.slots.items() if at.role is Role.GATEWAY}
        running = {at: s.process for at, s in slots.items() if s.process and s.state == "running"}
        usable = {
            at for at, p in running.items() if p.node_id not in drained and at not in self._leaving
        }
        # If no wanted gateway is usable, clients go to an extra one, which is retired later.
        destinations = sorted(usable.intersection(wanted)) or sorted(usable)
        unwanted = [
            at for at in slots if at not in destinations and (at in running or at not in wanted)
        ]
        self.urls = {at: self._url(at.number, running[at].node) for at in destinations}
        if not destinations:
            if running:
                members.require([gateway_address(max(at.number for at in running) + 1)], now)
            return []
        self._leaving = {at: self._leaving.get(at, now) for at in unwanted}
        for at, since in list(self._leaving.items()):
            report = slots[at].report
            emptied = now - since > 1 and not (report and report.stats.get("connections"))
            if emptied or at not in running or now - since > EVACUATION_SECONDS:
                del self._leaving[at]
                members.retire(at)
        return [Envelope(at, Evacuate([*self.urls.values()])) for at in self._leaving]
