"""Which residents have something due. An entry may be stale, so it is checked in its turn."""

import heapq
import math
from collections.abc import Callable

from shard.entities.course import Route
from shard.entities.resident import Resident

SLACK = 1e-7
"""Seconds by which rounding may put a timer after the tick that it is meant for."""


class Agenda:
    def __init__(self, residents: dict[int, Resident], due: Callable[[Resident], float]) -> None:
        """`due` gives infinity for a resident with nothing ahead."""
        self._residents = residents
        self._due = due
        self._heap: list[tuple[float, int]] = []

    def watch(self, resident: Resident) -> None:
        """Call it whenever a resident arrives or its time changes."""
        if len(self._heap) > 2 * len(self._residents) + 64:
            self.watch_all()
        elif (due := self._due(resident)) < math.inf:
            heapq.heappush(self._heap, (due, resident.id))

    def watch_all(self) -> None:
        entries = ((self._due(resident), entity) for entity, resident in self._residents.items())
        self._heap = sorted(entry for entry in entries if entry[0] < math.inf)

    def take_due(self, now: float) -> list[Resident]:
        taken = {}
        while self._heap and self._heap[0][0] <= now + SLACK:
            due, entity = heapq.heappop(self._heap)
            resident = self._residents.get(entity)
            if resident and self._due(resident) == due:
                taken[entity] = resident
        return list(taken.values())


def timer_due(resident: Resident) -> float:
    return min([timer.due for timer in resident.timers], default=math.inf)


def route_due(resident: Resident, tick_seconds: float) -> float:
    """A corner is turned within its tick. A hook runs a tick later, when `position` is there."""
    route = resident.own_course
    if not (isinstance(route, Route) and (route.waypoints or route.hook)):
        return math.inf
    leg = resident.own_leg
    end = leg.until if leg.until < math.inf else leg.start
    return end if route.waypoints else end + tick_seconds
