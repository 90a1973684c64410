"""Measures what a commit costs each store, and its size over time: `python -m benchmarks.store`.

Every region always has a commit waiting, so each batch holds one of each. A typical commit is a
tick of a region with 1,000 entities at 20 ticks a second: 10 changed entities of 200 bytes, 25
saved walks, 5 messages sent and about as many consumed, and on every fourth tick a handoff. Its
messages go either anywhere in the world, or to entities of the same region.

CPU is that of the store's calls and of the database server's processes, after a warm-up that lets
compaction become steady. PostgreSQL runs on the same machine with its default durability, unless
`--url` names another, whose CPU is then left out.
"""

import argparse
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from random import Random
from typing import NamedTuple

import psutil

from cluster.store import Location, Store, open_store
from cluster.store.logic.store import StoreRequest
from shard.messages.storage import Commit, Committed, Mail, Record
from shard.settings import WorldSettings
from tests.postgres import Server, debian_programs

ENTITIES = 1000
TICK_RATE = 20
WARM_UP_TICKS = 600

_NOISE = Random(0)
LEGS = [_NOISE.randbytes(64) for _ in range(4099)]
STATES = [_NOISE.randbytes(200) for _ in range(4099)]
"""They are made once, since `benchmarks.writers` makes commits on the cores that it measures."""


class Place(NamedTuple):
    name: str
    location: Location
    sync: bool = False
    server_seconds: Callable[[], float] = float


class TypicalRegion:
    def __init__(self, number: int, count: int, local_mail: bool) -> None:
        self._number, self._count, self._local_mail = number, count, local_mail
        self._random = Random(number)
        self._owned = list(range(number * ENTITIES + 1, (number + 1) * ENTITIES + 1))

    def populate(self, store: Store) -> Committed:
        store.open_region(self._number, b"", 0.0)
        commit = Commit(1, 1, records=[*map(self._record, self._owned)])
        return store.commit(self._number, commit, 0.0)

    def commit_after(self, last: Committed) -> Commit:
        random, owned, tick = self._random, self._owned, last.tick + 1
        adopted = [arrival.record.id for arrival in last.arrivals]
        chosen, first_leg = random.sample(owned, 35), random.randrange(len(LEGS) - 25)
        owned += adopted
        records = [*map(self._record, chosen[:10])]
        if (tick + self._number) % 4 == 0 and self._count > 1:
            records[0].owner = (self._number + 1) % self._count
            owned.remove(records[0].id)
        anywhere = range(1, ENTITIES * self._count + 1)
        targets = random.choices(owned if self._local_mail else anywhere, k=5)
        return Commit(
            1,
            tick,
            adopted=adopted,
            records=records,
            walkers=chosen[10:],
            legs=LEGS[first_leg : first_leg + 25],
            consumed=[mail.number for mail in last.mail],
            sent=[Mail(chosen[1], target, "hit", bytes(20)) for target in targets],
        )

    def _record(self, entity: int) -> Record:
        place = self._random.getrandbits(12)
        return Record(entity, self._number, 0, 0, LEGS[place], STATES[place])


class Regions:
    def __init__(self, store: Store, count: int, local_mail: bool) -> None:
        self.store, self.cpu_seconds = store, 0.0
        self.regions = [TypicalRegion(number, count, local_mail) for number in range(count)]
        self.answers = [region.populate(store) for region in self.regions]

    def play(self, ticks: int, pace: float = 0.0) -> None:
        began = time.perf_counter()
        for tick in range(ticks):
            time.sleep(max(0.0, began + tick * pace - time.perf_counter()))
            commits = map(TypicalRegion.commit_after, self.regions, self.answers)
            batch = [StoreRequest(*numbered) for numbered in enumerate(commits)]
            before = time.process_time()
            self.answers = self.store.serve(batch, 0.0)
            self.cpu_seconds += time.process_time() - before
            assert all(isinstance(answer, Committed) for answer in self.answers)


@contextmanager
def local_server() -> Iterator[Server | None]:
    """PostgreSQL with its default settings, if it is installed."""
    initdb = shutil.which("initdb")
    programs = debian_programs() or (initdb and Path(initdb).parent)
    with Server(programs, {}) if programs else nullcontext() as server:
        yield server


@contextmanager
def new_world(place: Place, count: int, local_mail: bool) -> Iterator[Regions]:
    name, location = f"benchmark_{secrets.token_hex(4)}", place.location
    location = location / name if isinstance(location, Path) else location
    with closing(open_store(location, WorldSettings(name), count, 0.0, sync=place.sync)) as store:
        try:
            yield Regions(store, count, local_mail)
        finally:
            if not isinstance(location, Path):
                drop = f"SET lock_timeout = 0; DROP SCHEMA worldshard_{name} CASCADE"
                store.connection.db.execute(drop)


def server_cpu(server: Server) -> float:
    """The seconds of all its processes, those that have ended included."""
    first = psutil.Process(server._process.pid)
    return sum(first.cpu_times()[:4]) + sum(sum(p.cpu_times()[:2]) for p in first.children())


def show_costs(places: list[Place], counts: list[int], ticks: int) -> None:
    print("| store | regions | mail | CPU a commit, µs | of that the server's |\n|" + " --- |" * 5)
    for place in places:
        for count in counts:
            for local_mail in (False, True):
                with new_world(place, count, local_mail) as world:
                    world.play(WARM_UP_TICKS)
                    own, server = world.cpu_seconds, place.server_seconds()
                    world.play(ticks)
                    own, server = world.cpu_seconds - own, place.server_seconds() - server
                total, server = (s * 1e6 / ticks / count for s in (own + server, server))
                mail = "local" if local_mail else "anywhere"
                print(
                    f"| {place.name} | {count} | {mail} | {total:.0f} | {server:.0f} |", flush=True
                )


def show_sizes(places: list[Place], seconds: float) -> None:
    print(f"\nMeasured MB with 8 regions on real time, after each {seconds / 10:g} s:")
    for place in places:
        with new_world(place, 8, local_mail=False) as world:
            print(f"{place.name}: {world.store.connection.size() / 1e6:.1f}", end="")
            for _ in range(10):
                world.play(round(seconds / 10 * TICK_RATE), pace=1 / TICK_RATE)
                print(f" {world.store.connection.size() / 1e6:.1f}", end="", flush=True)
            print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help="a PostgreSQL database to make and drop schemas in")
    parser.add_argument("--regions", type=int, nargs="+", default=[4, 64])
    parser.add_argument("--ticks", type=int, default=600, help="for each cost; 0 skips them")
    parser.add_argument("--soak", type=float, default=300.0, help="seconds of steady play, or 0")
    parser.add_argument("--only", choices=["sqlite", "postgresql"])
    options = parser.parse_args()
    with ExitStack() as stack:
        places: list[Place] = []
        if options.only != "postgresql":
            places.append(Place("SQLite", Path(stack.enter_context(tempfile.TemporaryDirectory()))))
        if options.only != "sqlite":
            if options.url:
                places.append(Place("PostgreSQL", options.url))
            elif server := stack.enter_context(local_server()):
                places.append(Place("PostgreSQL", server.url, False, lambda: server_cpu(server)))
            else:
                print("PostgreSQL is not installed, and no --url was given.")
        if options.ticks:
            show_costs(places, options.regions, options.ticks)
        if options.soak:
            show_sizes(places, options.soak)


if __name__ == "__main__":
    main()
