"""Imports all but the parts on Ray, and uses each library that a game programmer does.

Its argument is a folder, in which it starts a new game.
"""

import importlib
import re
import sys
from pathlib import Path

import numpy as np

from cluster.cli.new import write_starter
from cluster.operating_system import event_loop
from shard.terrain.changing import blocked_cells, changeable_copy, set_cells
from shard.terrain.terrain import prepare_large_terrains
from tests.gateway.fake_world import running, until
from worldshard import Terrain
from worldshard.aoi import Space
from worldshard.client import connect
from worldshard.testing import World

ON_RAY = r"cluster/(actors/|launch/private_ray/|launch/existing_ray/(driver|requests))"


def import_all():
    root = Path(__file__).parents[2]
    for package in ("worldshard", "cluster", "gateway", "shard"):
        for file in (root / package).rglob("[!_]*.py"):
            path = file.relative_to(root).with_suffix("")
            if not re.match(ON_RAY, path.as_posix()):
                importlib.import_module(".".join(path.parts))


def use_aoi():
    space = Space()
    space.add(1, (10, 20), radius=20)
    space.add(2, (15, 20))
    assert space.update().entered.tolist() == [[1, 2]]
    space.move(2, (90, 20))
    assert space.update().left.tolist() == [[1, 2]]


def edit_a_large_terrain():
    original = Terrain(np.zeros((130, 700), bool))
    prepare_large_terrains()
    edited, other = changeable_copy(original), changeable_copy(original)
    set_cells(edited, 5, 0, np.ones((130, 1), bool))
    counts = [blocked_cells(each, 0, 0, 700, 130).sum() for each in (edited, other, original)]
    assert counts == [130, 0, 0]


def use_the_test_world(folder):
    write_starter(folder)
    world = World(folder / "world.toml", shards=4)
    ann, bob = world.join("ann"), world.join("bob")
    ann.move_to(210, 100)
    world.until(lambda: ann.me.position == (210, 100))
    ann.call("say", text="hello")
    assert bob.events == [(ann.id, "say", {"text": "hello"})]


async def use_clients():
    async with (
        running() as world,
        connect(world.url, name="ann", options={"at": [10, 20]}) as ann,
        connect(world.tcp_url, name="bob") as bob,
    ):
        bob.move_to(1.5, 1)
        await until(lambda: [e.position for e in ann.entities.values()] == [(1.5, 1)])


if __name__ == "__main__":
    import_all()
    use_aoi()
    edit_a_large_terrain()
    use_the_test_world(Path(sys.argv[1]))
    event_loop.run(use_clients())
    print("all worked")
