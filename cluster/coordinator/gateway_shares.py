"""Shares the players among the gateways, so that each serves a few neighbouring regions."""

import math
from collections.abc import Mapping
from itertools import accumulate, pairwise

from cluster.coordinator.member_table import MemberSlot
from shard.machine import Address, region_address
from shard.messages.operation import GatewayShares
from shard.region_map import RegionMap

FRESH_SECONDS = 2.0


class SharePlanner:
    """A crowded region spans several gateways, so they all get about as many players."""

    def __init__(self, slots: Mapping[Address, MemberSlot]) -> None:
        self._slots = slots
        self._edges: dict[int, tuple[float, float]] = {}
        """By region, as fractions of all players. The last end is just under 1."""
        self._stale_at = -math.inf

    def shares(
        self, asker: int, asked: list[int], regions: RegionMap, urls: list[str], now: float
    ) -> GatewayShares:
        """`urls` are those of the gateways that take clients, and `asker` is an index there."""
        if now >= self._stale_at:
            self._stale_at = now + FRESH_SECONDS
            ends = [0.0, *accumulate(map(self._weight, regions.bounds))]
            fractions = (end / ends[-1] * (1 - 1e-9) for end in ends)
            self._edges = dict(zip(regions.bounds, pairwise(fractions), strict=True))
        known = ((region, self._edges[region]) for region in asked if region in self._edges)
        spans = {region: (start * len(urls), end * len(urls)) for region, (start, end) in known}
        under = {n for start, end in spans.values() for n in range(int(start), int(end) + 1)}
        return GatewayShares(spans, {n: urls[n] for n in sorted(under)}, asker)

    def _weight(self, region: int) -> float:
        slot = self._slots.get(region_address(region))
        return 1 + (slot.report.stats.get("players", 0) if slot and slot.report else 0)
