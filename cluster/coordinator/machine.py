"""The coordinator, which changes the stored map and the processes until they match the goal."""

import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import msgspec
from msgspec.structs import replace

from cluster.coordinator.balancer import Autoscale, Balancer
from cluster.coordinator.gateway_scaler import GatewayScaler, GatewayUrl
from cluster.coordinator.gateway_shares import SharePlanner
from cluster.coordinator.map_planner import MapPlanner, is_unfinished, missing_regions
from cluster.coordinator.member_table import MemberTable
from cluster.coordinator.messages import HAS_TASKS, Heartbeat, needs_no_spare
from cluster.coordinator.rollout import Rollout
from shard.machine import (
    STORE,
    Address,
    Envelope,
    Machine,
    Message,
    Role,
    gateway_address,
    region_address,
    worker_address,
    writer_address,
)
from shard.messages.calls import ForgetReceipts, FoundPlayers, Receipt
from shard.messages.map_changes import AskMap, CurrentMap, SetGoal, SetMap
from shard.messages.operation import AskGateways, AskLoad, Examined, Load
from shard.messages.storage import generation_of

log = logging.getLogger(__name__)

BUSY_SECONDS, IDLE_SECONDS = 0.1, 0.5
"""How often the coordinator reads the map while it has work left, and while it has none."""

REGRESS_SECONDS = 3.0
"""If the store answers with an older map for this long, the database has lost commits."""

FORGET_SECONDS = 60.0
"""How often the store is asked to delete the receipts that have expired."""

REGIONS_PER_WRITER = 48

SAMPLE_EACH, SAMPLE_IN_ALL = 1024, 1 << 16
"""The most entities whose places come with one region's load, and with those of all regions."""

DRAIN_WAIT_SHARE = 1 / 3
"""The regions of a draining node wait for new processes for this share of its remaining time.
After that the other regions take over their area, until there are spares to split it again."""

Answer = Examined | Receipt | FoundPlayers
"""To a question that was asked for an operator or for the API."""


class Goal(msgspec.Struct, frozen=True, omit_defaults=True):
    """What operators and the autoscaler have asked for. It is kept in the store."""

    shards: int = 0
    """0 keeps the number of regions that the map has."""
    gateways: int = 0
    gateways_in_file: int = 0
    """The world file's number when `gateways` was set. If that changes, the file wins."""
    drained: tuple[str, ...] = ()


@dataclass(frozen=True)
class DesiredState:
    """What the world file asks for."""

    gateways: int = 1
    balance: bool = True
    autoscale: Autoscale | None = None
    min_side: float = 10.0
    store_can_move: bool = False
    writers: int = 1
    """0 is as many as the regions need."""
    gateway_affinity: bool = True
    workers: int = 1
    """If the game has tasks."""


class Coordinator(Machine):
    def __init__(
        self,
        members: MemberTable,
        desired: DesiredState,
        url: GatewayUrl,
        spares: Callable[[], int],
        rollout: Rollout,
    ) -> None:
        """`spares` returns how many processes are ready to take a region."""
        super().__init__()
        self.members, self.rollout = members, rollout
        self.balancer = Balancer(moves_borders=desired.balance, autoscale=desired.autoscale)
        self.goal = Goal()
        self.current: CurrentMap | None = None
        self.on_answer: Callable[[Answer], None] = lambda answer: None
        self._desired = desired
        self._spares = spares
        self._planner = MapPlanner(by_load=desired.balance, min_side=desired.min_side)
        self._gateway_scaler = GatewayScaler(members, url)
        self._share_planner = SharePlanner(members.slots)
        self._loads: dict[int, Load] = {}
        self._region_count = 0
        self._newest_map = (0, 0)
        """The highest generation and version that `current` has had since `_reset`."""
        self._measured_terms: dict[int, float] = {}
        """The term of each region's process, at the last reading of their loads."""
        self.goal_is_stored = True
        self._due = -math.inf
        self._behind_since = self._forget_at = math.inf
        self._draining: dict[str, float] = {}
        """For each node that Ray drains, when its regions stop waiting for new processes."""

    @property
    def shards(self) -> int:
        return self.goal.shards or (len(self.current.regions.bounds) if self.current else 0)

    @property
    def gateways(self) -> int:
        is_current = self.goal.gateways_in_file == self._desired.gateways
        return self.goal.gateways if is_current else self._desired.gateways

    @property
    def missing_regions(self) -> int:
        """How many new regions the goal needs processes for."""
        if self.current is None:
            return 0
        return missing_regions(self.current.regions, self.shards, self._evicted())

    @property
    def missing_processes(self) -> int:
        return self.missing_regions + self._store_must_move()

    @property
    def work_left(self) -> str | None:
        """What the coordinator is doing or waiting for, or None once the world matches the goal."""
        current, slots = self.current, self.members.slots
        if current is None or not self.goal_is_stored:
            return "waiting for the store"
        if missing := self.missing_regions:
            return f"starting processes: {min(self._spares(), missing)} of {missing} ready"
        if leaving := len(current.regions.covers) - self.shards:
            return f"retiring regions: {leaving} left"
        if is_unfinished(current.regions):
            return f"moving borders: map version {current.regions.version}"
        gateways = {at.number for at in slots if at.role is Role.GATEWAY}
        drained = {at.role for at in slots if self._is_drained(at)}
        if gateways != set(range(self.gateways)) or drained & {Role.GATEWAY, Role.REGION}:
            return "moving clients between gateways"
        if Role.WORKER in drained:
            return "moving the workers"
        if self._store_must_move() or self._drained_without_spare():
            return "moving the store"
        if any(slot.state != "running" for slot in slots.values()):
            return "starting processes"
        return None

    def set_goal(self, now: float, **changes: object) -> None:
        if "gateways" in changes:
            changes["gateways_in_file"] = self._desired.gateways
        self.goal = replace(replace(self.goal, shards=self.shards), **changes)
        self.goal_is_stored, self._due = False, now
        self.balancer.note_scaling(now)

    def note_draining(self, ends: Mapping[str, float], now: float) -> None:
        """Drain the nodes that Ray will end at these times. They are not stored in the goal."""
        self._draining = {
            node: self._draining.get(node, now + (end - now) * DRAIN_WAIT_SHARE)
            for node, end in ends.items()
        }

    def receive(self, sender: Address, message: Message, now: float) -> None:
        match message:
            case CurrentMap():
                self._on_map(message, now)
            case Load():
                self._loads[sender.number] = message
                self._on_loads(now)
            case AskGateways():
                self._share_players(sender, message.regions, now)
            case Examined() | Receipt() | FoundPlayers():
                self.on_answer(message)
            case ForgetReceipts():
                self.send(STORE, message)
            case Heartbeat(report=report):
                if report.stats.get(HAS_TASKS):
                    self.members.require([*map(worker_address, range(self._desired.workers))], now)
                self.rollout.note_report(report.code)
                self.members.receive(sender, message, now)
            case _:
                self.members.receive(sender, message, now)

    def advance(self, now: float) -> float:
        if now >= self._due and not self.members.closing:
            self.members.require([STORE], now)
            if self.current is None:
                self.members.require([gateway_address(0)], now)  # it need not wait for the store
            unstored = SetGoal(msgspec.msgpack.encode(self.goal))
            self.send(STORE, AskMap() if self.goal_is_stored else unstored)
            self._due = now + (IDLE_SECONDS if self.work_left is None else BUSY_SECONDS)
            self._forget_at = min(self._forget_at, now + FORGET_SECONDS)
            if now >= self._forget_at:
                self._forget_at = math.inf
                self.send(STORE, ForgetReceipts())
        if self.rollout.under_way:
            self.balancer.note_change(now)  # the load of a deploy says nothing of the game's
            self.rollout.advance(now)
        return min(self.members.advance(now), math.inf if self.members.closing else self._due)

    def check_invariants(self) -> None:
        self.members.check_invariants()
        if current := self.current:
            assert (current.generation, current.regions.version) >= self._newest_map, "a stale map"
            regions = {at.number for at in self.members.slots if at.role is Role.REGION}
            assert regions == current.regions.covers.keys(), f"the map does not have {regions}"

    def take_outbox(self) -> list[Envelope]:
        return self.members.take_outbox() + super().take_outbox()

    def _on_map(self, answer: CurrentMap, now: float) -> None:
        known_version = self.current.regions.version if self.current else 0
        if self.members.closing:
            return
        generation = self.current.generation if self.current else answer.generation
        if answer.generation > generation:
            self._reset(answer.generation, now)
        elif (answer.generation, answer.regions.version) < (generation, known_version):
            self._behind_since = min(self._behind_since, now)
            if now - self._behind_since < REGRESS_SECONDS:
                return
            log.error("the store has gone back to an older map, so every region loads it again")
            self._reset(math.inf, now)
        self._behind_since, stored = math.inf, _read_goal(answer.goal)
        if self.current is None:
            drained, self.goal = self.goal.drained, stored
            if stored.gateways_in_file not in (0, self._desired.gateways):
                self.goal = replace(stored, gateways=0, gateways_in_file=0)
                self.goal_is_stored = False
            if not set(drained) <= set(stored.drained):  # the store has lost a drain order
                self.goal, self.goal_is_stored = replace(self.goal, drained=drained), False
            self.balancer.note_scaling(now)
        self.goal_is_stored |= stored == self.goal
        if self.current and answer.regions == self.current.regions:
            answer.regions = self.current.regions  # its rectangles are worked out already
        self.current, self._loads = answer, {}
        self._newest_map = max(self._newest_map, (answer.generation, answer.regions.version))
        if answer.regions.version > known_version:
            self.balancer.note_change(now)
        if self._draining and not self.goal.shards:
            self.set_goal(now)  # pin the number of regions, which varies while they move
        wanted = dict.fromkeys(map(region_address, sorted(answer.regions.covers)))
        self._region_count = len(wanted)
        self.members.require(wanted, now)
        self.members.require([*map(writer_address, range(self._writer_count()))], now)
        for at in self._drained_without_spare():
            self.members.lost(at, self.members.slots[at].term, "its node is drained", now)
        self._outbox += self._gateway_scaler.reconcile(
            self.gateways, {*self.goal.drained, *self._draining}, now
        )
        for address in [at for at in self.members.slots if at.role is Role.REGION]:
            if address not in wanted:
                log.info("%s has retired", address)
                self.members.retire(address)
        self.members.complete = True
        if self._store_must_move() and self._spares():
            self.members.lost(STORE, self.members.slots[STORE].term, "its node is drained", now)
        desired = self._desired
        watching = desired.balance or desired.autoscale or self.work_left
        if answer.settled and self.members.world_started and self.goal_is_stored and watching:
            for address in wanted:
                self.send(address, AskLoad(min(SAMPLE_EACH, SAMPLE_IN_ALL // len(wanted))))

    def _share_players(self, gateway: Address, regions: list[int], now: float) -> None:
        """Only while the gateways rest, and only if each has a URL of its own."""
        by_gateway = self._gateway_scaler.urls
        urls = [*by_gateway.values()]
        is_possible = gateway in by_gateway and 1 < len(set(urls)) == self.gateways
        if self.current and self._desired.gateway_affinity and is_possible:
            asker = urls.index(by_gateway[gateway])
            shares = self._share_planner.shares(asker, regions, self.current.regions, urls, now)
            self.send(gateway, shares)

    def _reset(self, generation: float, now: float) -> None:
        """Read the store's map and goal afresh, and replace the regions of earlier generations."""
        self.current, self.goal_is_stored, self._newest_map = None, True, (0, 0)
        self._planner = MapPlanner(by_load=self._desired.balance, min_side=self._desired.min_side)
        for address, slot in list(self.members.slots.items()):
            epoch = int(slot.report.stats.get("epoch", 0)) if slot.report else 0
            runs = address.role is Role.REGION and slot.state == "running"
            if runs and generation_of(epoch) < generation:
                self.members.lost(address, slot.term, "it is ahead of the store", now)

    def _on_loads(self, now: float) -> None:
        if self.current is None or not self.current.settled or self.rollout.under_way:
            return
        regions = self.current.regions
        if len(self._loads) < self._region_count:
            return
        loads = {r: load for r, load in self._loads.items() if load.map_version == regions.version}
        if len(loads) < self._region_count:
            return
        self._loads, rebalance = {}, False
        terms = {region: self.members.slots[region_address(region)].term for region in loads}
        if terms != self._measured_terms:  # a new process reports no load at first
            self._measured_terms = terms
            self.balancer.note_change(now)
        at_rest = not is_unfinished(regions) and len(loads) == self.shards
        if at_rest and self.balancer.observe(loads, now):
            loads = {r: replace(load, load=self.balancer.loads[r]) for r, load in loads.items()}
            help_test = partial(self._planner.would_help, regions, loads)
            rebalance = self.balancer.wants_rebalance(help_test)
            if not rebalance and (count := self.balancer.wanted_count(now)) != self.shards:
                log.info("the load calls for %d shards", count)
                self.set_goal(now, shards=count)
                return
        planned = self._planner.next_map(
            regions,
            loads,
            count=self._reachable_count(now),
            evicted=self._evicted(),
            spares=self._spares(),
            rebalance=rebalance,
        )
        if planned is not None:
            self.send(STORE, SetMap(planned))

    def _reachable_count(self, now: float) -> int:
        """How many regions to aim for: fewer if a node is about to end and spares are lacking."""
        evicted = self._evicted()
        waits = (self._draining.get(self._node_of(region_address(r)), math.inf) for r in evicted)
        if self.current is None or now < min(waits, default=math.inf):
            return self.shards
        staying = len(self.current.regions.bounds) - len(evicted)
        return max(1, min(self.shards, staying + self._spares()))

    def _writer_count(self) -> int:
        """It doubles, since each change sends most regions to another writer."""
        needed = math.ceil(self._region_count / REGIONS_PER_WRITER)
        return self._desired.writers or max(2, 1 << (needed - 1).bit_length())

    def _drained_without_spare(self) -> list[Address]:
        return [at for at in self.members.slots if needs_no_spare(at) and self._is_drained(at)]

    def _store_must_move(self) -> bool:
        return self._desired.store_can_move and self._is_drained(STORE)

    def _is_drained(self, address: Address) -> bool:
        node = self._node_of(address)
        return node in self.goal.drained or node in self._draining

    def _node_of(self, address: Address) -> str:
        """The id of a member's node, or "" until its newest process has reported."""
        slot = self.members.slots.get(address)
        if slot and slot.process and slot.process.term == slot.term:
            return slot.process.node_id
        return ""

    def _evicted(self) -> list[int]:
        """The regions that run on drained nodes, and so must be replaced by new ones."""
        regions = (at for at in self.members.slots if at.role is Role.REGION)
        live = self.current.regions.bounds if self.current else {}
        return [at.number for at in regions if at.number in live and self._is_drained(at)]


def _read_goal(stored: bytes) -> Goal:
    """Decode the stored goal. If it is damaged, return the default, which asks for no change."""
    try:
        return msgspec.msgpack.decode(stored, type=Goal)
    except msgspec.DecodeError:
        return Goal()
