"""Measures what game code costs a shard: `python -m benchmarks.game`.

Each row runs one region and its store, on a real file, for whole ticks. Times are CPU time of both
together, so the commit is included.
"""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from time import thread_time

import msgspec

from cluster.store import open_store
from shard.game.rules import Rules
from shard.machine import gateway_address
from shard.messages.players import Attach, Frames, Inputs, LoginRequest
from shard.messages.storage import Commit, Committed
from shard.region import Region
from shard.settings import WorldSettings
from shard.stats import ShardStats
from shard.warmup import warm_up
from worldshard import Entity, Game, message, server

MESSAGE_TARGET = 20_000


class Walker(Entity):
    def on_spawn(self) -> None:
        self.set_velocity(self.random.uniform(-1, 1), self.random.uniform(-1, 1))


class Wanderer(Entity):
    def on_spawn(self) -> None:
        self.wander(3, pause=(0, 0.5))


class Dog(Entity):
    def on_spawn(self) -> None:
        self.follow(self.spawn(Walker(at=self.position)), distance=1)


class Counter(Entity):
    """Passes each message on to the next counter, so that their number stays the same."""

    count: int = server(0)
    next: int = server(0)

    @message
    def relay(self, number: int) -> None:
        self.send(self.next, Counter.relay, number=number)

    @message
    def count_and_relay(self, number: int) -> None:
        self.count += 1
        self.send(self.next, Counter.count_and_relay, number=number)

    @message
    def link(self, to: int, counting: bool) -> None:
        self.next = to
        (self.count_and_relay if counting else self.relay)(1)


class Bench(Game):
    walkers: int = 0
    wanderers: int = 0
    dogs: int = 0
    counters: int = 0
    counting: bool = False

    def populate(self) -> None:
        for kind in [Walker] * self.walkers + [Wanderer] * self.wanderers + [Dog] * self.dogs:
            self.spawn(kind(at=self.anywhere()))
        ring = [self.spawn(Counter(at=self.anywhere())) for _ in range(self.counters)]
        for one, following in zip(ring, ring[1:] + ring[:1], strict=True):
            self.send(one, Counter.link, following, self.counting)

    def anywhere(self) -> tuple[float, float]:
        return self.random.uniform(100, 3100), self.random.uniform(100, 3100)


class Rig:
    """A region and its store, with the encoding that lies between them on a link."""

    def __init__(self, folder: Path, settings: WorldSettings, rules: Rules) -> None:
        self.store = open_store(folder / "world.db", settings, 1, 0.0)
        opened = self.store.open_region(0, b"", 0.0)
        self.stats = ShardStats()
        self.region = Region(0, settings, rules.game(settings), rules.kinds, self.stats, opened)
        self.handled = self.frame_bytes = 0
        self._tick = self.region.time.tick
        for _ in range(40):
            self.tick()

    def tick(self) -> float:
        start = thread_time()
        self._tick += 1
        commit = over_a_link(self.region.simulate(self._tick, last=False), Commit)
        self.region.tell_neighbours(over_a_link(self.store.commit(0, commit, 0.0), Committed))
        self.region.receive(gateway_address(0), Inputs())
        for _, sent in self.region.tell_clients():
            msgspec.msgpack.encode(sent)
            self.frame_bytes += len(sent.data) if isinstance(sent, Frames) else 0
        self.handled = len(commit.consumed)
        return thread_time() - start

    def log_in(self, count: int, protocol: int = 1) -> list[Attach]:
        """Connect so many new players."""
        attaches = []
        for first in range(0, count, 1000):
            for number in range(first, min(first + 1000, count)):
                secret = number.to_bytes(16)
                answer = self.store.login(LoginRequest(secret, secret, f"guest:{number}"), 0.0)
                attaches.append(
                    Attach(answer.entity, answer.session, answer.ticket, protocol=protocol)
                )
            self.region.receive(gateway_address(0), Inputs(attaches[first:]))
            for _ in range(3):
                self.tick()
        return attaches

    def median_tick(self) -> float:
        return median(self.tick() for _ in range(60))

    def python_calls(self) -> float:
        """Calls of Python and C functions in a tick, as a mean."""
        calls = 0

        def count(_frame: object, event: str, _argument: object) -> None:
            nonlocal calls
            calls += event in ("call", "c_call")

        sys.setprofile(count)
        try:
            for _ in range(20):
                self.tick()
        finally:
            sys.setprofile(None)
        return calls / 20


def over_a_link(message: object, kind: type) -> object:
    return msgspec.msgpack.decode(msgspec.msgpack.encode(message), type=kind)


@contextmanager
def rig(**game: object) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder:
        settings = WorldSettings(width=3200, height=3200, game=game)
        running = Rig(Path(folder), settings, Rules(Bench, [Walker, Wanderer, Dog, Counter]))
        try:
            yield running
        finally:
            running.store.close()


def main() -> None:
    warm_up()
    for name, game in [
        ("500 walkers", {"walkers": 500}),
        ("50,000 walkers", {"walkers": 50_000}),
        ("50,000 wanderers", {"wanderers": 50_000}),
        ("5,000 followers of 5,000 walkers", {"dogs": 5000}),
    ]:
        with rig(**game) as running:
            seconds, calls = running.median_tick(), running.python_calls()
        print(f"{name:40} {seconds * 1000:6.2f} ms and {calls:.0f} function calls a tick")
    for name, counting in [("passed on", False), ("counted, stored and passed on", True)]:
        with rig(counters=1000, counting=counting) as running:
            rate = running.handled / running.median_tick()
        verdict = f">= {MESSAGE_TARGET} {'ok' if rate >= MESSAGE_TARGET else 'MISSED'}"
        print(f"{'messages ' + name:40} {rate:6.0f} a second   {verdict * (not counting)}")


if __name__ == "__main__":
    main()
