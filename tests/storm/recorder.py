"""Watches the regions and the store, and writes what they do into the trace."""

from collections import Counter

from shard.entities.resident import Resident
from shard.machine import STORE, Role
from shard.messages.operation import Examined
from shard.messages.play import Frames
from shard.messages.storage import Commit, Committed
from tests.storm.trace import Body, CommittedTick, FaultWindow, Stored


class Recorder:
    def __init__(self, world, trace):
        self.world = world
        self.trace = trace
        self.last_mail = 0.0
        """When mail last went to the store or came from it."""
        self.newest = {}
        """By region: the last committed tick that the store accepted."""
        self._offered = {}
        self._misled = Counter()

    def sending(self, process, envelope):
        message, now = envelope.message, self.world.network.now
        if isinstance(message, Commit):
            key = process.address.number, message.epoch, message.tick
            if key not in self._offered:
                population = process.machine.region.population
                services = [e for e, r in population.residents.items() if r.kind.is_service]
                chimes = [mail.sender for mail in message.sent if mail.name == "chimes"]
                self._offered[key] = CommittedTick(*key, now, _bodies(population), services, chimes)
            if any(mail.name != "chimes" for mail in message.sent):
                self.last_mail = now
        elif isinstance(message, Committed):
            key = envelope.to.number, message.epoch, message.tick
            if commit := self._offered.get(key):
                self._offered[key] = None
                self.trace.history.append(commit)
                self.newest[commit.region] = commit
                if self._misled[envelope.to]:
                    self._misled[envelope.to] -= 1
                    self.excuse(envelope.to, 0.0)
            if message.mail:
                self.last_mail = now
        elif isinstance(message, Examined):
            self.trace.operator_kicks.append((message.facts["id"], process.machine.tick))
        elif isinstance(message, Frames):
            ended = (d.entity for d in message.dismissals if d.last_frame)
            self.trace.last_frames.update((entity, message.tick) for entity in ended)

    def excuse(self, address, seconds):
        """From now on and for so long, a process cannot be expected to work."""
        if address.role in (Role.STORE, Role.REGION):
            now, region = self.world.network.now, None if address == STORE else address.number
            self.trace.fault_windows.append(FaultWindow(region, now, now + seconds))

    def excuse_jump(self, address):
        """A region may run a little ahead, and wait once when the store has put it right."""
        self.excuse(address, 0.0)
        self._misled[address] = 4

    def read_store(self, rules):
        """This takes every region over, so it comes last."""
        store = self.world.store
        for region in store.regions.covers():
            opened = store.open_region(region, b"the recorder", self.world.network.now)
            for record in opened.residents + [a.record for a in store.arrivals(region)]:
                if record.state:
                    resident = Resident.from_record(record, rules)
                    stored = Stored(record.id, region, resident.kind.name, resident.props)
                    self.trace.stored.append(stored)


def _bodies(population):
    positions, bodies = population.table.positions[:, :2].tolist(), {}
    for entity, resident in population.residents.items():
        if not resident.kind.is_service:
            bodies[entity] = Body(
                tuple(positions[resident.row]),
                (resident.leg.to_x, resident.leg.to_y),
                resident.leg[:2] if entity in population.landing else None,
                resident.groups,
                dict(resident.props),
            )
    return bodies
