"""What an entity emits as it leaves the map is shown once, to those who would see it there."""

import pytest

from shard.messages.border import BorderBatch
from tests.game.workshop import Avatar, Sentry, Shop, Spark, Thing, script, setting


def names(client):
    return [event.name for event in client.events]


def destroyed(client):
    return [entity for frame in client.frames for entity in frame.destroyed]


def at_time(time, code):
    return lambda self: self.after(time - self.now, self.run, script(code))


def spark(world, code, at=(195, 100), **props):
    """Spawn something that runs `code` in its `on_spawn`."""
    entity = world.spawn(Spark(at=at, secret=str(script(code)), **props))
    world.step(3)
    return entity


@pytest.mark.parametrize(
    "ending",
    [
        Thing.destroy,
        lambda self: self.after(0, self.destroy),
        lambda self: self.teleport(210, 100) or self.destroy(),
        lambda self: self.after(0.1, self.run, script(lambda s: setting(team=2)(s) or s.destroy())),
    ],
    ids=["in on_spawn", "on its first tick", "after a teleport", "after a change of team"],
)
@pytest.mark.parametrize("at", [(195, 100), (210, 100)])
def test_both_sides_of_a_border_are_shown_the_last_event(world, ending, at):
    ann, bob = world.enter("ann", 190, 100), world.enter("bob", 215, 100)
    far = world.enter("far", 190, 150)
    entity = spark(world, ending, at)

    assert ann.events == bob.events == [(entity, "gone", {})]
    assert far.events == []
    assert list(ann.entities) == [bob.id]


@pytest.mark.parametrize("ticks", [0, 1, 2], ids=["at once", "as it lands", "a tick later"])
def test_the_end_of_one_that_teleports_far_is_shown_only_where_it_lands(world, ticks):
    here, there = world.enter("here", 10, 10), world.enter("there", 390, 390)
    thing = world.spawn(Thing(at=(12, 12)))

    def leave(self):
        self.emit("before")
        self.teleport(388, 388)
        self.emit("after")
        self.after(ticks / 20, self.destroy) if ticks else self.destroy()

    world.have(thing, leave)
    world.step(5)

    assert (names(here), names(there)) == (["before"], ["after", "gone"])
    assert (destroyed(here), destroyed(there)) == ([thing] * (ticks == 0), [thing] * (ticks == 2))


def test_an_event_from_a_spawn_that_teleports_far_is_shown_where_it_lands(world):
    here, there = world.enter("here", 10, 10), world.enter("there", 390, 390)
    spark(world, lambda self: self.teleport(388, 388) or self.emit("born"), at=(12, 12))
    spark(world, lambda self: self.teleport(388, 388) or self.destroy(), at=(12, 12))

    assert (names(here), names(there)) == ([], ["born", "gone"])


def test_one_that_was_never_shown_is_still_hidden_by_every_rule(world):
    plain, ally = world.enter("plain", 205, 100), world.enter("ally", 205, 101, team=3)
    seer, told = world.enter("seer", 205, 102, detection=1), world.enter("told", 205, 103)
    below = world.enter("below", 205, 104, detection=1, layer=1)
    camera = world.enter("camera", 390, 390, detection=1)
    world.do(camera, lambda self: self.set_camera(195, 100, 2, 2))
    spark(world, lambda self: self.reveal_to(told.id) or self.destroy(), stealth=1, team=3)
    spark(world, Thing.destroy, seen=False)

    assert [names(client) for client in (ally, seer, told, camera)] == [["gone"]] * 4
    assert b"gone" not in plain.received + below.received


@pytest.mark.parametrize(("goal", "shown"), [((210, 100), True), ((390, 390), False)])
def test_a_watcher_that_lands_as_another_dies_sees_that_if_it_is_in_range(world, goal, shown):
    victim, ann = world.spawn(Sentry(at=(200, 100))), world.enter("ann", 190, 100)
    sentry, time = world.spawn(Sentry(at=(190, 100))), world.now + 1
    for watcher in (ann.id, sentry):
        world.have(watcher, at_time(time, lambda self: self.teleport(*goal)))
    world.have(victim, at_time(time + 0.05, Thing.destroy))
    world.run(1)

    assert (names(ann), destroyed(ann)) == (["gone"] * shown, [victim] * shown)
    assert world.log(sentry)[-1] == f"leave {victim}" + " destroyed" * shown


def test_a_farewell_at_logout_is_shown_and_is_no_destruction(world, monkeypatch):
    monkeypatch.setattr(Avatar, "on_logout", lambda self: self.emit("farewell"))
    ann, bob = world.enter("ann", 195, 100), world.enter("bob", 215, 100)
    ann.log_out()
    world.step(2)

    assert (names(bob), destroyed(bob), bob.entities) == (["farewell"], [], {})


def test_a_storm_of_sparks_keeps_to_a_clients_byte_budget_nearest_first(world):
    ann = world.enter("ann", 180, 100, bytes_per_second=2000)
    bob = world.enter("bob", 180, 100)
    world.run(1)
    before = len(ann.received)

    def flash(self):
        self.emit("flash", x=round(self.position[0]))
        self.destroy()

    def throw(self):
        for x in range(199, 180, -1):
            self.spawn(Spark(at=(x, 100), secret=str(script(flash))))

    world.do(bob, lambda self: self.every(0.05, self.run, script(throw)))
    world.run(2)

    assert names(bob).count("flash") >= 19 * 40
    assert len(ann.received) - before < 2000 * 2.3
    places = [event.fields["x"] for event in ann.events if event.name == "flash"]
    assert len(places) > 30
    assert places.count(181) > 20
    assert places.count(199) <= 1  # from what a quiet spell has saved up


@pytest.mark.parametrize("ticks", range(7, 10))  # one of them is the tick of its arrival
def test_one_that_hid_is_not_shown_ending_to_a_watcher_that_arrives_with_an_old_view(ticks):
    world = Shop(2)
    thing, ann = world.spawn(Thing(at=(190, 100))), world.enter("ann", 201, 100)
    world.until(lambda: thing in ann.entities)
    world._simulation.network.filters.append(
        lambda sender, sent: not (sender.number == 0 and isinstance(sent.message, BorderBatch))
    )
    world.have(thing, setting(stealth=1))
    end = script(lambda self, _: self.destroy())
    world.have(thing, lambda self: self.after(ticks / 20, self.resume, None, end))
    ann.move_to(180, 100)
    world.run(1)

    assert (thing in ann.entities, world.region_of(ann.me.id)) == (False, 0)
    assert [event.name for event in ann.events] == []
