"""Watches the regions and the store, and writes what they do into the trace."""

from shard.entities.owned import OwnedEntity
from shard.machine import Role
from shard.messages.operation import Examined
from shard.messages.players import Frames
from shard.messages.storage import Commit, Committed, Opened
from tests.storm.trace import Body, CommittedTick, FaultWindow, Stored


class Recorder:
    def __init__(self, world, trace):
        self.world = world
        self.trace = trace
        self.last_mail = 0.0
        """When mail last went to the store or came from it."""
        self.newest = {}
        """By region: the last tick that the store accepted."""
        self.faults_end = 0.0
        self._offered = {}
        self._jumped_at = {}
        """When each clock jumped, until its region has had the answer that corrects it."""

    def sending(self, process, envelope):
        message, now = envelope.message, self.world.network.now
        if isinstance(message, Commit):
            key = process.address.number, message.epoch, message.tick
            if key not in self._offered:
                region = process.machine.region
                services = [e for e, r in region.entities.items() if r.kind.is_service]
                chimes = [mail.sender for mail in message.sent if mail.name == "chimes"]
                waits = bool(region._budget._waiting or process.machine._first_tick)
                done = _bodies(region), services, chimes, waits
                self._offered[key] = CommittedTick(*key, now, *done, *_walls(region))
            if any(mail.name != "chimes" for mail in message.sent):
                self.last_mail = now
        elif isinstance(message, Committed) and message.mail:
            self.last_mail = now
        elif isinstance(message, Examined):
            self.trace.operator_kicks.append((message.facts["id"], process.machine.tick))
        elif isinstance(message, Frames):
            ended = (d.entity for d in message.dismissals if d.last_frame)
            self.trace.last_frames.update((entity, message.tick) for entity in ended)

    def served(self, requests, answers):
        """The store has applied these requests, whether or not its answers get out."""
        for (region, _), answer in zip(requests, answers, strict=True):
            if isinstance(answer, Committed):
                key = region, answer.epoch, answer.tick
                if commit := self._offered.get(key):
                    self._offered[key] = None
                    self.trace.history.append(commit)
                    self.newest[region] = commit

    def receiving(self, process, message):
        """After a jump, a region's clock may stay ahead by as long as its last commit took.

        So it may have to wait after any answer, up to the first prompt answer to a later commit.
        """
        now, rate = self.world.network.now, self.trace.tick_rate
        if isinstance(message, Opened) and message.last_tick > message.world_time * rate + 1:
            self._jumped_at[process] = now  # it has to wait out its predecessor's jump
        if isinstance(message, Committed) and process in self._jumped_at:
            self.excuse(process.address, 0.0)
            commit = self.newest.get(process.address.number)
            if commit and (commit.tick, commit.epoch) == (message.tick, message.epoch):
                prompt = max(now, process.paused_until) - commit.time < 1 / self.trace.tick_rate
                if prompt and commit.time > self._jumped_at[process]:
                    del self._jumped_at[process]

    def excuse(self, address, seconds):
        """Record that a process cannot be expected to work for the next `seconds`."""
        self.faults_end = max(self.faults_end, self.world.network.now + seconds)
        if address.role in (Role.STORE, Role.REGION):
            now, region = (
                self.world.network.now,
                None if address.role is Role.STORE else address.number,
            )
            self.trace.fault_windows.append(FaultWindow(region, now, now + seconds))

    def excuse_jump(self, process):
        self.excuse(process.address, 0.0)
        self._jumped_at[process] = self.world.network.now

    def read_store(self, rules):
        """This takes every region over, so it comes last."""
        store = self.world.store
        for region in store.regions.covers:
            opened = store.open_region(region, b"the recorder", self.world.network.now)
            for record in opened.entities + [a.record for a in store.arrivals(region)]:
                if record.state:
                    owned = OwnedEntity.from_record(record, rules.kinds)
                    stored = Stored(
                        record.id, region, owned.kind.name, owned.props, owned.table_ids
                    )
                    self.trace.stored.append(stored)
        self.trace.walled_instances = {row[1] for row in store.rows("walls")} - {0}
        dropped = {table for table, _ in store.rows("dropped_tables")}
        for table, key, _, row in store.rows("table_rows"):
            if table not in dropped:
                self.trace.table_rows.setdefault(table, {})[key] = row


def _walls(region):
    walls, vaults = {}, {}
    for owned in region.entities.values() if len(region.layers.maps) > 1 else ():
        if owned.kind.name == "Vault":
            vaults[tuple(owned.zone)] = owned.id, owned.props["built"]
        elif not (owned.kind.is_service or owned.zone in walls):
            cells = region.walls.terrain(region.layers.of(owned))._grid.blocked
            walls[tuple(owned.zone)] = tuple(map(bytes, cells))
    return walls, vaults


def _bodies(region):
    positions, bodies = region.table.positions[:, :2].tolist(), {}
    for entity, owned in region.entities.items():
        if not owned.kind.is_service:
            bodies[entity] = Body(
                tuple(positions[owned.row]),
                (owned.leg.to_x, owned.leg.to_y),
                owned.leg[:2] if entity in region.teleporting else None,
                owned.groups,
                dict(owned.props),
                zone := tuple(region.aoi.visibility_of(owned.row).zone),
                zone != owned.zone,
            )
    return bodies
