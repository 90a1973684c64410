"""Measures what a client in a crowd is sent under each limit: `python -m benchmarks.bandwidth`.

2,000 entities in 200 by 200 walk at 5 units a second and turn once a second, on four simulated
shards. Twenty clients stand among them. Bytes include the transport's header.
"""

import math
from itertools import accumulate

from cluster.simulation import Simulation
from shard.bandwidth import Bandwidth
from shard.frames.limiter import HEADER_BYTES
from shard.game.rules import Rules
from shard.settings import WorldSettings
from shard.views import View
from worldshard import Entity, Game, Login, Player, public

SECONDS = 10


class Walker(Entity):
    name: str = public("somebody")

    def on_spawn(self) -> None:
        self.after(self.random.random(), self.keep_turning)

    def keep_turning(self) -> None:
        self.every(1, self.turn)

    def turn(self) -> None:
        heading = self.random.uniform(0, math.tau)
        self.set_velocity(5 * math.cos(heading), 5 * math.sin(heading))


class Guest(Player):
    pass


class Crowd(Game):
    def populate(self) -> None:
        for _ in range(2000):
            self.spawn(Walker(at=(self.random.uniform(0, 200), self.random.uniform(0, 200))))

    def new_player(self, login: Login) -> Player:
        return Guest(at=(self.random.uniform(50, 150), self.random.uniform(50, 150)))


def measure(limits: Bandwidth) -> tuple[float, int, float]:
    """A client's mean bytes a second, any client's most in one second, and its mean view."""
    settings = WorldSettings(width=200, height=200, view=View(50, shape="square"), bandwidth=limits)
    world = Simulation(settings, Rules(Crowd, [Walker, Guest]), shards=4, check_invariants=False)
    world.step(40)
    clients = [world.connect(f"guest {number}") for number in range(20)]
    logs: list[list[int]] = [[] for _ in clients]
    for client, log in zip(clients, logs, strict=True):
        client.on_bytes = lambda data, log=log: log.append(len(data) + HEADER_BYTES)
    rate = int(settings.tick_rate)
    world.step(SECONDS * rate)
    totals = [[0, *accumulate(log[1:])] for log in logs]  # without the welcome
    most = max(b - a for total in totals for a, b in zip(total, total[rate:], strict=False))
    mean = sum(total[-1] * rate / (len(total) - 1) for total in totals) / len(totals)
    return mean, most, sum(len(client.entities) for client in clients) / len(clients)


def main() -> None:
    print(f"{'limit':28}{'mean B/s':>10}{'worst second':>14}{'in view':>9}")
    for limit in [{}, {"full_rate_radius": 2}, {"max_visible": 100}, {"bytes_per_second": 10_000}]:
        mean, most, in_view = measure(Bandwidth(**limit))
        name = "".join(f"{key} = {value}" for key, value in limit.items()) or "none"
        print(f"{name:28}{mean:10,.0f}{most:14,}{in_view:9.0f}")


if __name__ == "__main__":
    main()
