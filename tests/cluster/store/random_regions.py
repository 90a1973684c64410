"""Regions that play at random against a store, and a record of what they may expect of it."""

import itertools
import threading
from collections import defaultdict
from random import Random

from cluster.store.logic.store import StoreRequest
from shard.messages.players import LoginRequest
from shard.messages.storage import Commit, Committed, Mail, Open, Record

GROUPS = ["owls", "bats", "moths"]


class Ledger:
    """It knows nothing of how a store works. Threads change it only under its lock."""

    def __init__(self):
        self.lock = threading.Lock()
        self.numbers = itertools.count(1)
        self.entities = []
        self.groups = {}
        self.in_flight = set()
        self.last_delivered = defaultdict(int)
        self.direct = defaultdict(list)
        """By region: handoffs that have overtaken the store's answer."""
        self.players = set()
        self.service_ids = defaultdict(set)

    def delivered(self, mail):
        number = int(mail.arguments)
        assert number in self.in_flight, f"{mail} came twice"
        self.in_flight.remove(number)
        if not mail.returned:
            pair = mail.sender, mail.target
            assert self.last_delivered[pair] < number, f"{mail} was overtaken"
            self.last_delivered[pair] = number
            if mail.name:
                self.service_ids[mail.name].add(mail.target)


class RandomRegion:
    def __init__(self, number, count, ledger, seed):
        self.number, self.count, self.ledger = number, count, ledger
        self.random = Random(f"{seed} {number}")
        self.owned, self.links, self.adopted = {}, set(), set()
        self.tick = 0

    def open(self, store):
        opened = ask(store, self.number, Open(self.random.randbytes(8)))
        stored = {record.id: (record.leg, record.state) for record in opened.entities}
        assert stored == {entity: (r.leg, r.state) for entity, r in self.owned.items()}
        self.epoch, self.ids, self.links = opened.epoch, iter(range(*opened.ids)), set()
        self.answer = Committed(opened.epoch, 0, 0.0, [], [])

    def step(self, store, busy=True):
        self.tick += 1
        commit, ledger = Commit(self.epoch, self.tick), self.ledger
        with ledger.lock:
            self._adopt(commit)
            self._take_mail(commit, busy)
            changed = self._play(commit) if busy else {}
        for link in self.answer.links:
            (self.links.add if link.linked else self.links.discard)((link.group, link.region))
            commit.followed.append(link.number)
        commit.records = list(changed.values())
        for _ in range(self.random.choice([1, 1, 1, 1, 2])):
            self.answer = ask(store, self.number, commit)
        assert isinstance(self.answer, Committed), self.answer
        with ledger.lock:
            for record in changed.values():
                if record.owner not in (None, self.number) and self.random.random() < 0.7:
                    ledger.direct[record.owner].append(copy(record, record.owner))

    def _adopt(self, commit):
        arrivals = [arrival.record for arrival in self.answer.arrivals]
        for record in arrivals + self.ledger.direct.pop(self.number, []):
            if (record.id, record.hop) not in self.adopted:
                self.adopted.add((record.id, record.hop))
                self.owned[record.id] = record
                commit.adopted.append(record.id)

    def _take_mail(self, commit, busy):
        slow = {entity for entity in self.owned if busy and self.random.random() < 0.4}
        for mail in self.answer.mail:
            if mail.target in self.owned and mail.target not in slow:
                self.ledger.delivered(mail)
                commit.consumed.append(mail.number)

    def _play(self, commit):
        random, ledger, changed = self.random, self.ledger, {}
        for entity, record in self.owned.items():
            if not record.state:  # a new account
                changed[entity] = self.owned[entity] = copy(record, self.number, b"player")
                ledger.players.add(entity)
                ledger.entities.append(entity)
        if len(self.owned) < 6:
            new = Record(next(self.ids), self.number, 0, 0, b"", b"new")
            changed[new.id] = self.owned[new.id] = new
            ledger.entities.append(new.id)
        for entity, record in list(self.owned.items()):
            for _ in range(random.choice([0, 1, 3])):
                self._send(commit, entity)
            roll = random.random()
            if record.state == b"service":
                continue
            if roll < 0.1:
                commit.groups[entity] = tuple(random.sample(GROUPS, random.randrange(3)))
                ledger.groups[entity] = commit.groups[entity]
            if roll < 0.3:
                changed[entity] = self.owned[entity] = copy(
                    record, self.number, random.randbytes(9)
                )
            elif roll < 0.55:
                owner = (self.number + random.randrange(1, self.count)) % self.count
                changed[entity] = copy(self.owned.pop(entity), owner)
                changed[entity].hop += 1
            elif roll < 0.65 and entity in ledger.players:
                changed[entity] = copy(self.owned.pop(entity), None)
            elif roll < 0.57 and entity not in changed:
                del self.owned[entity]
                commit.destroyed.append(entity)
            elif roll < 0.8 and entity not in changed:
                record.leg = random.randbytes(4)
                commit.walkers.append(entity)
                commit.legs.append(record.leg)
        return changed

    def _send(self, commit, sender):
        ledger, number = self.ledger, next(self.ledger.numbers)
        ledger.in_flight.add(number)
        mail = Mail(sender, self.random.choice(ledger.entities[-24:]), "", b"%d" % number)
        if self.random.random() < 0.1:
            mail.target, mail.name = 0, f"Bank:{self.tick // 15}"
            commit.services[mail.name] = b"service"
        commit.sent.append(mail)


def copy(record, owner, state=None):
    return Record(record.id, owner, record.hop, record.session, record.leg, state or record.state)


def ask(store, region, message):
    """As a process does, it asks until it is answered."""
    for _ in range(100):
        if answer := store.serve([StoreRequest(region, message)], 0.0)[0]:
            return answer
    raise AssertionError(f"{message} is never answered")


def log_in(store, random):
    ask(
        store,
        0,
        LoginRequest(random.randbytes(8), random.randbytes(8), f"guest:{random.randrange(4)}"),
    )


def check_at_rest(regions, stores, ledger):
    """Let all mail arrive, and hold what the store has against what the regions did."""
    for _ in range(8):
        for region in regions:
            region.step(stores[region.number % len(stores)], busy=False)
    store = stores[0]
    owners = {entity: region.number for region in regions for entity in region.owned}
    assert len(owners) == sum(len(region.owned) for region in regions)
    assert {row[0]: row[1] for row in store.rows("entities") if row[1] is not None} == owners
    parked = list(store.rows("mail"))
    assert all(owner is None and target not in owners for _, owner, target, *_ in parked)
    assert len(ledger.in_flight) == len(parked) + sum(each.dropped.messages for each in stores)
    assert all(len(ids) == 1 for ids in ledger.service_ids.values())
    present = {(group, owners[e]) for e in owners for group in ledger.groups.get(e, ())}
    for region in regions:
        shared = {
            (g, r) for g, r in present if r != region.number and (g, region.number) in present
        }
        assert region.links == shared
        region.open(store)
