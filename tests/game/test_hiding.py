"""Teleports, deaths and changed limits must not give away what the view rules hide."""

from dataclasses import replace

import pytest

from shard.cameras import Camera, CameraLimits
from shard.machine import region_address
from shard.views import View
from tests.cluster.simulation.worlds import World
from tests.game.workshop import Avatar, Thing, setting


@pytest.mark.parametrize(
    ("hidden", "shown"), [({"stealth": 1}, {"stealth": 0}), ({"seen": False}, {"seen": True})]
)
def test_coming_out_of_hiding_in_a_teleport_shows_only_the_new_place(world, hidden, shown):
    ann = world.enter("ann", 10, 10, **hidden)
    here, there = world.enter("here", 12, 12), world.enter("there", 388, 388)
    world.do(ann, lambda self: self.teleport(390, 390) or setting(**shown)(self))

    assert not any(frame.entered for frame in here.frames)
    assert list(there.entities) == [ann.id]


def test_an_event_is_shown_on_the_side_of_a_teleport_that_it_was_emitted_on(world):
    ann, here = world.enter("ann", 10, 10), world.enter("here", 12, 12)
    there = world.enter("there", 388, 388, layer=7)

    def enter_dungeon(self):
        self.emit("gone")
        self.layer = 7
        self.teleport(390, 390)
        self.emit("arrived")

    world.do(ann, enter_dungeon)
    world.crash(world.region_of(ann.id))
    world.step(5)

    names = [[event.name for event in client.events] for client in (ann, here, there)]
    assert names == [["gone", "arrived"], ["gone"], ["arrived"]]


def test_a_death_is_not_shown_if_either_side_has_just_changed_what_is_seen(world):
    ann = world.enter("ann", 195, 100)
    first, second = (world.spawn(Thing(at=(210, 100))) for _ in range(2))
    world.have(first, lambda self: setting(stealth=1)(self) or self.destroy())
    at = world.now + 1
    world.have(second, lambda self: self.after(at - self.now, self.destroy))
    world.do(ann, lambda self: self.after(at - self.now, self.change_layer))
    world.run(1)

    assert [frame.left for frame in ann.frames if frame.left] == [[first], [second]]
    assert not any(frame.destroyed or frame.events for frame in ann.frames)


def test_withdrawing_the_right_to_steer_clears_the_clients_camera_but_not_the_games(world):
    ann = world.enter("ann", 10, 10, steers_camera=True)
    ann.move_camera(390, 390, 5, 5)
    world.until(lambda: ann.camera)
    world.do(ann, setting(steers_camera=False))
    assert ann.camera is None

    world.do(ann, lambda self: self.set_camera(1, 2, 3, 4) or setting(steers_camera=None)(self))
    world.step()
    assert ann.camera == (1, 2, 3, 4)


def test_stored_views_and_cameras_follow_a_changed_world_file():
    world = World(4, checked=False, view=View(100, 110), steering=True)
    ann, scout = world.join("ann", 10, 10), world.join("scout", 390, 390)
    ann.move_camera(300, 300, 200, 200)
    world.do(scout, "look", radius=190)
    world.step(5)
    limits = CameraLimits((30, 20))
    world.settings = replace(world.settings, view=View(20, 22), max_radius=40, camera=limits)
    world.set_rules(world.code.rules)
    for region in world.shards:
        world.start(region_address(region))
    world.step(10)

    assert (ann.core.view, ann.core.camera) == (View(20, 22), Camera(300, 300, 30, 20))
    assert scout.core.view == View(40)


def test_queries_work_in_the_first_hooks_and_at_their_full_reach(world):
    thing = world.spawn(Thing(at=(260, 240)))
    ann = world.enter("ann", 255.1, 240.7)

    def around(self):
        x, y = self.position
        return [other.id for other in self.in_rectangle(Thing, (x - 35, y - 35), (x + 35, y + 35))]

    assert world.do(ann, around) == [thing]
    assert world.get(Avatar, ann.id).things_at_spawn == [thing]


@pytest.mark.parametrize("goal", [(40, 10), (390, 390)], ids=["near", "far"])
def test_a_disguise_put_on_while_hiding_and_teleporting_is_not_shown_at_the_old_place(world, goal):
    thing, enemy = world.spawn(Thing(at=(10, 10))), world.enter("enemy", 12, 12)
    seer = world.enter("seer", 25, 10, detection=1)
    world.do(seer, lambda self: self.set_view(shape="all"))
    world.step(3)
    world.have(thing, lambda self: setting(stealth=1, tags=["MASK"])(self) or self.teleport(*goal))
    world.step(3)

    assert b"MASK" not in enemy.received
    assert seer.entities[thing].props["tags"] == ["MASK"]
