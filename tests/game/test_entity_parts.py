"""A new kind of per-entity state is one class, and every way in and out of a region reaches it."""

import pytest

from shard.builtin_games import demo
from shard.entities.parts import EntityPart
from shard.region import Region
from worldshard.testing import World


class Recorder(EntityPart):
    def __init__(self, region, calls):
        self.note = lambda *call: calls.append((region, *call))

    def save(self, owned, new_owner):
        self.note("save", new_owner)

    def restore(self, owned, adoption):
        self.note("restore")

    def pack(self, owned):
        return b"in memory"

    def unpack(self, owned, packed):
        self.note("unpack", packed)

    def place(self, owned, adoption):
        self.note("place")

    def release(self, owned):
        self.note("release")


@pytest.fixture
def calls(monkeypatch):
    calls, build = [], Region.__init__

    def build_with_recorder(self, number, *rest, **options):
        build(self, number, *rest, **options)
        self.population.add_parts(Recorder(number, calls))

    monkeypatch.setattr(Region, "__init__", build_with_recorder)
    return calls


def test_handoff_recovery_logout_and_login_all_reach_a_part(calls):
    world = World(demo, shards=2, config={"game": {"npcs": 0}})

    def after(action):
        calls.clear()
        action()
        world.step(5)
        return list(calls)

    ann = world.join("ann", options={"at": [10, 10]})
    made_in_the_other_region = [(1, "save", 0), (1, "release"), (0, "restore"), (0, "place")]
    assert calls == made_in_the_other_region

    assert after(lambda: ann.call("teleport", x=1990, y=10)) == [
        *((0, "save", 1), (0, "release")),
        *((1, "restore"), (1, "place"), (1, "unpack", b"in memory")),
    ]
    assert after(lambda: world.crash(1)) == [(1, "restore"), (1, "place")]
    assert after(ann.log_out) == [(1, "save", None), (1, "release")]
    assert after(lambda: world.join("ann")) == [(1, "restore"), (1, "place")]


def test_every_part_is_listed_in_its_region():
    region = World(demo, config={"game": {"npcs": 0}})._simulation.shards[0].region
    defined = {cls for cls in EntityPart.__subclasses__() if cls.__module__.startswith("shard.")}

    assert set(map(type, region.population.parts)) == defined
