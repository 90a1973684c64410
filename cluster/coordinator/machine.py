"""The coordinator as a whole: it brings the stored map and the processes in line with the goal."""

import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from cluster.coordinator.balance import Autoscale, Balance
from cluster.coordinator.gateway_scaler import GatewayScaler, Url
from cluster.coordinator.mapper import Mapper, is_unfinished, missing_regions
from cluster.coordinator.roster import Roster
from shard.machine import (
    STORE,
    Address,
    Envelope,
    Machine,
    Message,
    Role,
    gateway_address,
    region_address,
)
from shard.messages.layout import AskMap, CurrentMap, SetGoal, SetMap
from shard.messages.operation import AskLoad, Examined, Load
from shard.messages.storage import generation_of

log = logging.getLogger(__name__)

BUSY_SECONDS, IDLE_SECONDS = 0.1, 0.5
"""Between two looks at the map, while something is under way and otherwise."""

REGRESS_SECONDS = 3.0
"""An older map for this long is no late answer: the database has lost its last commits."""

DRAIN_WAIT_SHARE = 1 / 3
"""Of the time until Ray ends a node, for which its regions wait for new processes. After that
their area goes to the regions that there are, until there is room to split it again."""


class Goal(msgspec.Struct, frozen=True, omit_defaults=True):
    """What operators and the autoscaler have asked for. It is kept in the store."""

    shards: int = 0
    """0 for as many as there are."""
    gateways: int = 0
    gateways_in_file: int = 0
    """When `gateways` was set. A later change of the world file wins."""
    drained: tuple[str, ...] = ()


@dataclass(frozen=True)
class DesiredState:
    """Of the world file."""

    gateways: int = 1
    balance: bool = True
    autoscale: Autoscale | None = None
    least_side: float = 10.0
    store_can_move: bool = False


class Coordinator(Machine):
    def __init__(
        self, roster: Roster, desired: DesiredState, url: Url, room: Callable[[], int]
    ) -> None:
        """`room` says how many processes are ready to take a region."""
        super().__init__()
        self.roster = roster
        self.balance = Balance(moves_borders=desired.balance, autoscale=desired.autoscale)
        self.goal = Goal()
        self.current: CurrentMap | None = None
        self.on_examined: Callable[[Examined], None] = lambda answer: None
        self._desired = desired
        self._room = room
        self._mapper = Mapper(by_load=desired.balance, least_side=desired.least_side)
        self._gateway_scaler = GatewayScaler(roster, url)
        self._loads: dict[int, Load] = {}
        self._regions = 0
        self._measured: dict[int, float] = {}
        """The term of each region's process, at the last reading of their loads."""
        self.goal_is_stored = True
        self._due = -math.inf
        self._behind_since = math.inf
        self._draining: dict[str, float] = {}
        """For each node that Ray drains, when its regions stop waiting for new processes."""

    @property
    def shards(self) -> int:
        return self.goal.shards or (len(self.current.regions.bounds()) if self.current else 0)

    @property
    def gateways(self) -> int:
        is_current = self.goal.gateways_in_file == self._desired.gateways
        return self.goal.gateways if is_current else self._desired.gateways

    @property
    def missing_regions(self) -> int:
        """Those for which processes should be made ready."""
        if self.current is None:
            return 0
        return missing_regions(self.current.regions, self.shards, self._doomed())

    @property
    def missing_processes(self) -> int:
        return self.missing_regions + self._store_must_move()

    @property
    def work_left(self) -> str | None:
        """None once the world is as the goal has it."""
        current, seats = self.current, self.roster.seats
        if current is None or not self.goal_is_stored:
            return "waiting for the store"
        if missing := self.missing_regions:
            return f"starting processes: {min(self._room(), missing)} of {missing} ready"
        if leaving := len(current.regions.covers()) - self.shards:
            return f"retiring regions: {leaving} left"
        if is_unfinished(current.regions):
            return f"moving borders: map version {current.regions.version}"
        gateways = {at.number for at in seats if at.role is Role.GATEWAY}
        if gateways != set(range(self.gateways)) or any(
            self._is_drained(at) for at in seats if at != STORE
        ):
            return "moving clients between gateways"
        if self._store_must_move():
            return "moving the store"
        if any(seat.state != "running" for seat in seats.values()):
            return "starting processes"
        return None

    def set_goal(self, now: float, **changes: object) -> None:
        if "gateways" in changes:
            changes["gateways_in_file"] = self._desired.gateways
        self.goal = replace(replace(self.goal, shards=self.shards), **changes)
        self.goal_is_stored, self._due = False, now
        self.balance.note_scaling(now)

    def note_draining(self, ends: Mapping[str, float], now: float) -> None:
        """Leave these nodes as if the goal named them. Ray remembers them, not the store."""
        self._draining = {
            node: self._draining.get(node, now + (end - now) * DRAIN_WAIT_SHARE)
            for node, end in ends.items()
        }

    def receive(self, sender: Address, message: Message, now: float) -> None:
        match message:
            case CurrentMap():
                self._take_map(message, now)
            case Load():
                self._loads[sender.number] = message
                self._consider_loads(now)
            case Examined():
                self.on_examined(message)
            case _:
                self.roster.receive(sender, message, now)

    def advance(self, now: float) -> float:
        if now >= self._due and not self.roster.closing:
            self.roster.require([STORE], now)
            if self.current is None:
                self.roster.require([gateway_address(0)], now)  # it need not wait for the store
            unstored = SetGoal(msgspec.msgpack.encode(self.goal))
            self.send(STORE, AskMap() if self.goal_is_stored else unstored)
            self._due = now + (IDLE_SECONDS if self.work_left is None else BUSY_SECONDS)
        return min(self.roster.advance(now), math.inf if self.roster.closing else self._due)

    def take_outbox(self) -> list[Envelope]:
        return self.roster.take_outbox() + super().take_outbox()

    def _take_map(self, answer: CurrentMap, now: float) -> None:
        known = self.current.regions.version if self.current else 0
        if self.roster.closing:
            return
        generation = self.current.generation if self.current else answer.generation
        if answer.generation > generation:
            self._start_over(answer.generation, now)
        elif (answer.generation, answer.regions.version) < (generation, known):
            self._behind_since = min(self._behind_since, now)
            if now - self._behind_since < REGRESS_SECONDS:
                return
            log.error("the store has gone back to an older map, so every region loads it again")
            self._start_over(math.inf, now)
        self._behind_since, stored = math.inf, _read_goal(answer.goal)
        if self.current is None:
            drained, self.goal = self.goal.drained, stored
            if stored.gateways_in_file not in (0, self._desired.gateways):
                self.goal, self.goal_is_stored = (
                    replace(stored, gateways=0, gateways_in_file=0),
                    False,
                )
            if not set(drained) <= set(stored.drained):  # the store has lost it, and the node goes
                self.goal, self.goal_is_stored = replace(self.goal, drained=drained), False
            self.balance.note_scaling(now)
        self.goal_is_stored |= stored == self.goal
        self.current, self._loads = answer, {}
        if answer.regions.version > known:
            self.balance.note_change(now)
        if self._draining and not self.goal.shards:
            self.set_goal(now)  # it notes the number of regions, which varies while they move
        wanted = dict.fromkeys(map(region_address, sorted(answer.regions.covers())))
        self._regions = len(wanted)
        self.roster.require(wanted, now)
        self._outbox += self._gateway_scaler.reconcile(
            self.gateways, {*self.goal.drained, *self._draining}, now
        )
        for address in [at for at in self.roster.seats if at.role is Role.REGION]:
            if address not in wanted:
                log.info("%s has retired", address)
                self.roster.retire(address)
        self.roster.complete = True
        if self._store_must_move() and self._room():
            self.roster.lost(STORE, self.roster.seats[STORE].term, "its node is drained", now)
        desired = self._desired
        watching = desired.balance or desired.autoscale or self.work_left
        if answer.settled and self.roster.world_started and self.goal_is_stored and watching:
            for address in wanted:
                self.send(address, AskLoad())

    def _start_over(self, generation: float, now: float) -> None:
        """Go by the store's map and goal again, and replace the regions of earlier generations."""
        self.current, self.goal_is_stored = None, True
        self._mapper = Mapper(by_load=self._desired.balance, least_side=self._desired.least_side)
        for address, seat in list(self.roster.seats.items()):
            epoch = int(seat.report.stats.get("epoch", 0)) if seat.report else 0
            runs = address.role is Role.REGION and seat.state == "running"
            if runs and generation_of(epoch) < generation:
                self.roster.lost(address, seat.term, "it is ahead of the store", now)

    def _consider_loads(self, now: float) -> None:
        if self.current is None or not self.current.settled:
            return
        regions = self.current.regions
        if len(self._loads) < self._regions:
            return
        loads = {r: load for r, load in self._loads.items() if load.map_version == regions.version}
        if len(loads) < self._regions:
            return
        self._loads, rebalance = {}, False
        terms = {region: self.roster.seats[region_address(region)].term for region in loads}
        if terms != self._measured:  # a new process reports no load at first
            self._measured = terms
            self.balance.note_change(now)
        at_rest = not is_unfinished(regions) and len(loads) == self.shards
        if at_rest and self.balance.observe({r: load.load for r, load in loads.items()}, now):
            rebalance = self.balance.wants_rebalance()
            loads = {r: replace(load, load=self.balance.loads[r]) for r, load in loads.items()}
            if not rebalance and (count := self.balance.wanted_count(now)) != self.shards:
                log.info("the load calls for %d shards", count)
                self.set_goal(now, shards=count)
                return
        following = self._mapper.next_map(
            regions,
            loads,
            count=self._reachable_count(now),
            doomed=self._doomed(),
            room=self._room(),
            rebalance=rebalance,
        )
        if following is not None:
            self.send(STORE, SetMap(following))

    def _reachable_count(self, now: float) -> int:
        """How many regions to aim for: fewer, when a node is about to end and room is lacking."""
        doomed = self._doomed()
        waits = (self._draining.get(self._node_of(region_address(r)), math.inf) for r in doomed)
        if self.current is None or now < min(waits, default=math.inf):
            return self.shards
        staying = len(self.current.regions.bounds()) - len(doomed)
        return max(1, min(self.shards, staying + self._room()))

    def _store_must_move(self) -> bool:
        return self._desired.store_can_move and self._is_drained(STORE)

    def _is_drained(self, address: Address) -> bool:
        node = self._node_of(address)
        return node in self.goal.drained or node in self._draining

    def _node_of(self, address: Address) -> str:
        """Empty until the process that holds the address has reported."""
        seat = self.roster.seats.get(address)
        return (
            seat.process.node_id if seat and seat.process and seat.process.term == seat.term else ""
        )

    def _doomed(self) -> list[int]:
        regions = (at for at in self.roster.seats if at.role is Role.REGION)
        live = self.current.regions.bounds() if self.current else {}
        return [at.number for at in regions if at.number in live and self._is_drained(at)]


def _read_goal(stored: bytes) -> Goal:
    """A damaged one leaves the world as it is."""
    try:
        return msgspec.msgpack.decode(stored, type=Goal)
    except msgspec.DecodeError:
        return Goal()
