"""A storm in a world of three maps, whose borders move while players travel and build walls."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from shard.aoi.rooms.floor_plan import Door, Room
from shard.aoi.rooms.rooms import Rooms
from shard.game.rules import Rules
from shard.maps import MapSettings
from tests.storm import game
from tests.storm.map_checks import CELL, DOORS
from tests.storm.resharding import ReshardingStorm
from worldshard import Instance, Terrain, server, terrain_of

ZONES = [("main", None), ("north", None), ("vault", "a"), ("vault", "a"), ("vault", "b")]


class Keeper(game.Thing):
    """One is spawned whenever an instance opens, and outlives it."""

    vault: int = server(0)


class Vault(game.Building, Instance):
    map = "vault"
    log: str = server("")
    gold: int = server(0)

    def on_spawn(self):
        self.spawn(Keeper(at=game.anywhere(self, self.game), vault=self.id))
        self.erect(self.random.randrange(100), 50, 6, 20, True)


class WalledGame(game.TradingGame):
    def terrain(self, layer):
        return Terrain(np.zeros((int(self.height) // CELL, int(self.width) // CELL)), CELL)

    @terrain_of("north", "vault")
    def other_terrain(self, layer):
        return self.terrain(layer)


def _rooms_in_a_row(width, height):
    sides = pairwise([0, *(x for x, _ in DOORS), width])
    rooms = [Room(f"room {n}", (x0, 0, x1, height)) for n, (x0, x1) in enumerate(sides)]
    doors = [
        Door((west.name, east.name), ((x, y - 2), (x, y + 2)), shuts=True)
        for (west, east), (x, y) in zip(pairwise(rooms), DOORS, strict=True)
    ]
    return Rooms(rooms, doors)


class MapsStorm(ReshardingStorm):
    rules = Rules(WalledGame, [*(k.cls for k in ReshardingStorm.rules.kinds), Keeper, Vault])

    def _adjust(self, settings):
        size = settings.width, settings.height
        rooms = _rooms_in_a_row(*size)
        vault = MapSettings("vault", *size, instanced=True, rooms=rooms, close_after=0.3)
        maps = MapSettings("north", *size, rooms=rooms), vault
        return replace(settings, other_maps=maps, terrain_radius=10)

    def _pass_a_tick(self):
        for bot in self.bots.active if self._injecting else ():
            if (chance := self.random.random()) < 0.12:
                name, instance = self.random.choice(ZONES)
                place = self.bots.somewhere() if chance < 0.06 else self._near_a_door()
                bot.call("travel", to=name, instance=instance, **place)
            elif chance < 0.14:
                bot.call("seal")
            elif chance < 0.3:
                x, y, width, height = (self.random.randrange(1, n) for n in (110, 110, 40, 40))
                area = {"x": x, "y": y, "width": width, "height": height}
                bot.call("build", **area, blocked=self.random.random() < 0.5)
            elif chance < 0.4:
                x, y = map(int, self.random.choice(DOORS))
                area = {"x": x - 1, "y": y - 2, "width": 2, "height": 4}
                bot.call("build", **area, blocked=self.random.random() < 0.5)
        super()._pass_a_tick()

    def _near_a_door(self):
        x, y = (round(at + self.random.uniform(-10, 10), 4) for at in DOORS[1])
        return {"x": x, "y": y}
