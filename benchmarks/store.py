"""Measures each store's commits a second, and its size over time: `python -m benchmarks.store`.

Every region always has a commit waiting, so each batch holds one of each. A typical commit is a
tick of a region with 1,000 entities at 20 ticks a second: 10 changed entities of 200 bytes, 25
saved walks, 5 messages sent and about as many consumed, and on every fourth tick a handoff.
PostgreSQL runs on the same machine with its default durability, unless `--url` names another.
"""

import argparse
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from random import Random

from cluster.store import Location, Store, open_store
from cluster.store.interface import StoreRequest
from shard.messages.storage import Commit, Committed, Mail, Record
from shard.settings import WorldSettings
from tests.postgres import Server, debian_programs

ENTITIES = 1000
TICK_RATE = 20
HEADROOM = 0.5


class Regions:
    def __init__(self, store: Store, count: int) -> None:
        self.store, self.tick, self.busy = store, 1, 0.0
        self._random = Random(0)
        self._owned = [list(range(r * ENTITIES + 1, (r + 1) * ENTITIES + 1)) for r in range(count)]
        self._answers = []
        for region, ids in enumerate(self._owned):
            store.open_region(region, b"", 0.0)
            commit = Commit(1, 1, records=[self._record(id_, region) for id_ in ids])
            self._answers.append(store.commit(region, commit, 0.0))

    def play(self, seconds: float, typical: bool, pace: float = 0.0) -> float:
        """Return the commits per second of time spent in the store."""
        self.busy, first, began = 0.0, self.tick, time.perf_counter()
        while (elapsed := time.perf_counter() - began) < seconds:
            time.sleep(max(0.0, (self.tick - first) * pace - elapsed))
            self.tick += 1
            batch = [
                StoreRequest(region, self._typical(region) if typical else Commit(1, self.tick))
                for region in range(len(self._owned))
            ]
            asked = time.perf_counter()
            self._answers = self.store.serve(batch, 0.0)
            self.busy += time.perf_counter() - asked
            assert all(isinstance(answer, Committed) for answer in self._answers)
        return (self.tick - first) * len(self._owned) / self.busy

    def _record(self, entity: int, owner: int) -> Record:
        return Record(entity, owner, 0, 0, self._random.randbytes(64), self._random.randbytes(200))

    def _typical(self, region: int) -> Commit:
        random, owned, last = self._random, self._owned[region], self._answers[region]
        adopted = [arrival.record.id for arrival in last.arrivals]
        chosen = random.sample(owned, 35)
        owned += adopted
        records = [self._record(id_, region) for id_ in chosen[:10]]
        if (self.tick + region) % 4 == 0 and len(self._owned) > 1:
            records[0].owner = (region + 1) % len(self._owned)
            owned.remove(records[0].id)
        targets = (random.randint(1, ENTITIES * len(self._owned)) for _ in range(5))
        return Commit(
            1,
            self.tick,
            adopted=adopted,
            records=records,
            walkers=chosen[10:],
            legs=[random.randbytes(64) for _ in chosen[10:]],
            consumed=[mail.number for mail in last.mail],
            sent=[Mail(chosen[1], target, "hit", bytes(20)) for target in targets],
        )


@contextmanager
def new_world(place: Location, count: int, sync: bool) -> Iterator[Regions]:
    name = f"benchmark_{secrets.token_hex(4)}"
    location = place / name if isinstance(place, Path) else place
    with closing(open_store(location, WorldSettings(name), count, 0.0, sync=sync)) as store:
        try:
            yield Regions(store, count)
        finally:
            if not isinstance(place, Path):
                store.db.execute(f"DROP SCHEMA worldshard_{name} CASCADE")


def show_rates(stores: list[tuple[str, Location, bool]], seconds: float) -> None:
    print("| store | regions | measured: empty commits/s | measured: typical commits/s |", end="")
    print(" projected: regions at half load |\n|" + " --- |" * 5)
    for name, place, sync in stores:
        for count in (1, 16, 64):
            with new_world(place, count, sync) as world:
                empty, typical = world.play(seconds / 2, False), world.play(seconds, True)
            largest = f"{typical * HEADROOM / TICK_RATE:.0f}" if count == 64 else ""
            print(f"| {name} | {count} | {empty:,.0f} | {typical:,.0f} | {largest} |", flush=True)


def show_sizes(stores: list[tuple[str, Location, bool]], seconds: float) -> None:
    print(f"\nMeasured MB with 8 regions on real time, after each {seconds / 10:g} s:")
    for name, place, sync in stores:
        with new_world(place, 8, sync) as world:
            print(f"{name}: {world.store.size() / 1e6:.1f}", end="")
            for _ in range(10):
                world.play(seconds / 10, True, pace=1 / TICK_RATE)
                print(f" {world.store.size() / 1e6:.1f}", end="", flush=True)
            print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help="a PostgreSQL database to make and drop schemas in")
    parser.add_argument("--seconds", type=float, default=2.0, help="for each rate; 0 skips them")
    parser.add_argument("--soak", type=float, default=300.0, help="seconds of steady play, or 0")
    parser.add_argument("--only", choices=["sqlite", "postgresql"])
    options = parser.parse_args()
    with ExitStack() as stack:
        stores: list[tuple[str, Location, bool]] = []
        if options.only != "postgresql":
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            stores += [("SQLite", folder, False), ("SQLite, synced", folder, True)]
        if options.only != "sqlite":
            initdb = shutil.which("initdb")
            programs = debian_programs() or (initdb and Path(initdb).parent)
            url = options.url or (programs and stack.enter_context(Server(programs, {})).url)
            if url:
                stores.append(("PostgreSQL", url, False))
            else:
                print("PostgreSQL is not installed, and no --url was given.")
        if options.seconds:
            show_rates(stores, options.seconds)
        if options.soak:
            show_sizes([store for store in stores if not store[2]], options.soak)


if __name__ == "__main__":
    main()
