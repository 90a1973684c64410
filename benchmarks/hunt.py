"""Measures games with players in them: `python -m benchmarks.hunt`.

One region and its store run each game, at the density of `uniform`. Each player is connected, and
sets off somewhere once a second. In games/hunt.py, which uses most of the API, it also strikes once
a second, and there are ten wolves and a guard for each player. In games/pasture.py, monsters
wander.
"""

import argparse
import gc
import math
import tempfile
from pathlib import Path
from random import Random
from statistics import fmean, median
from types import ModuleType

from benchmarks.figures import show
from benchmarks.game import Rig
from benchmarks.games import hunt, pasture
from benchmarks.skirmish import TICK_RATE, PlainSkirmish
from benchmarks.workloads import AREA_EACH
from shard.game.rules import Rules
from shard.machine import gateway_address
from shard.messages.players import CallInput, Input, InputBatch, Inputs, MoveInput
from shard.schema.encoding import pack
from shard.settings import WorldSettings
from shard.warmup import warm_up

ROUNDS = 9


class Play:
    def __init__(self, folder: Path, game: ModuleType, players: int, **npcs: int) -> None:
        side = math.sqrt(AREA_EACH * (players + sum(npcs.values())))
        settings, rules = WorldSettings(width=side, height=side, game=npcs), Rules.from_module(game)
        self.rig, self._random = Rig(folder, settings, rules), Random(0)
        self._strikes = game is hunt
        self._players, self._ticks = self.rig.log_in(players), 0
        self._sent = dict.fromkeys((player.entity for player in self._players), 0)
        for _ in range(5 * TICK_RATE):
            self.tick()

    def tick(self) -> float:
        self._ticks, batches, half = self._ticks + 1, [], TICK_RATE // 2
        for place in range(self._ticks % half, len(self._players), half):
            player = self._players[place]
            walks = (self._ticks // half + place // half) % 2 == 0
            if not (walks or self._strikes):
                continue
            number = self._sent[player.entity] = self._sent[player.entity] + 1
            given = self._input(player.entity, number, walks)
            batches.append(InputBatch(player.entity, player.ticket, [given], number - 1))
        self.rig.region.receive(gateway_address(0), Inputs(batches=batches))
        return self.rig.tick()

    def _input(self, entity: int, number: int, walks: bool) -> Input:
        if not walks:
            return CallInput(number, "strike", pack({}))
        leg, uniform = self.rig.region.entities[entity].leg, self._random.uniform
        return MoveInput(number, leg.x + uniform(-30, 30), leg.y + uniform(-30, 30))


def measure_hunt(entities: int) -> None:
    plain = PlainSkirmish(6000, math.sqrt(AREA_EACH * 6000))
    with tempfile.TemporaryDirectory() as folder:
        players, rounds = entities // 12, []
        hunters = Play(Path(folder), hunt, players, wolves=10 * players, guards=players)
        stats = hunters.rig.stats
        before = sum(stats.handler_calls.values())
        for _ in range(ROUNDS):
            second = sum(hunters.tick() for _ in range(TICK_RATE))
            rounds.append((second, plain.seconds_a_think()))
        hunters.rig.store.close()
    assert stats.handler_errors == 0
    handlers = (sum(stats.handler_calls.values()) - before) / ROUNDS
    tick_ms = 1000 * median(second for second, _ in rounds) / TICK_RATE
    print(
        f"hunt, {entities:,} entities: {tick_ms:.1f} ms a tick, {handlers:,.0f} handlers a second"
    )
    ratio = median(second / entities / unit for second, unit in rounds)
    show("an entity's second, in plain thinks", ratio)


def measure_pasture(monsters: int) -> None:
    players = monsters // 25
    with tempfile.TemporaryDirectory() as folder:
        play = Play(Path(folder), pasture, players, monsters=monsters)
        tick = fmean(play.tick() for _ in range(ROUNDS * TICK_RATE))
        play.rig.store.close()
    assert play.rig.stats.handler_errors == 0
    print(f"pasture, {monsters:,} monsters and {players:,} players: {1000 * tick:.1f} ms a tick")
    show("the share of one core", tick * TICK_RATE, most=0.5 if monsters == 50_000 else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, nargs="*", default=[6000, 60_000])
    parser.add_argument("--monsters", type=int, nargs="*", default=[5000, 50_000])
    flags = parser.parse_args()
    warm_up()
    gc.freeze()
    for entities in flags.entities:
        measure_hunt(entities)
    for monsters in flags.monsters:
        measure_pasture(monsters)


if __name__ == "__main__":
    main()
