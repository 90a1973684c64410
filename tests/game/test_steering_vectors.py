"""The protocol's test vectors for the movement rule, in the Python client and in a region."""

import json
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

from gateway.client.movement_rule import after_step
from gateway.client.terrain import KnownTerrain
from gateway.protocol import encode
from gateway.protocol.messages import SteerMessage, TerrainEntry
from shard.messages.steering import NO_FACING, STEP
from worldshard import Game, Player, Terrain
from worldshard.testing import World

FILE = Path(__file__).parents[2] / "docs" / "reference" / "steering-vectors.json"

each_case = pytest.mark.parametrize("case", json.loads(FILE.read_bytes()), ids=lambda c: c["name"])


def cells_of(terrain):
    return np.array([[mark == "#" for mark in row] for row in terrain["rows"]])


def by_the_client(case):
    known, places = None, [tuple(case["start"])]
    if terrain := case["terrain"]:
        (rows, columns), (x, y), cell = cells_of(terrain).shape, terrain["origin"], terrain["cell"]
        block = np.pad(cells_of(terrain), ((0, 32 - rows), (0, 32 - columns)), constant_values=True)
        bounds, bits = (x, y, x + columns * cell, y + rows * cell), np.packbits(block).tobytes()
        known = KnownTerrain(TerrainEntry(cell, bounds, (0, 0, 1, 1), [(0, 0, bits)]), 0, None)
    for step in case["steps"]:
        world = case["speed"], case["tick_rate"], case["map_size"], known
        places.append(after_step(places[-1], step, *world))
    return places[1:]


@each_case
def test_the_python_client_matches(case):
    assert np.allclose(by_the_client(case), case["positions"], rtol=0, atol=1e-9)


@each_case
def test_a_region_matches(case):
    class Runner(Player):
        speed = case["speed"]

    class Yard(Game):
        def new_player(self, login):
            return Runner(at=case["start"])

        def terrain(self, layer):
            given = case["terrain"]
            return given and Terrain(cells_of(given), given["cell"], given["origin"])

    size = dict(zip(("width", "height"), case["map_size"], strict=True))
    config = {"world": size | {"tick_rate": case["tick_rate"]}, "movement": {"direct": True}}
    world = World(module_of(Runner, Yard), config=config)
    socket, places = (ann := world.join("ann"))._client.socket, []
    for number, step in enumerate(case["steps"], 1):
        data = encode(SteerMessage(number, STEP.pack(*step, NO_FACING)))
        socket.drive_gateway(lambda now, data=data: socket.sessions.read(socket, data, now))
        world.step(8)
        places.append(world.get(Runner, ann.id).position)
    assert np.allclose(places, case["positions"], rtol=0, atol=1e-9)


def module_of(*classes):
    module = ModuleType("yard")
    vars(module).update((cls.__name__, cls) for cls in classes)
    return module
