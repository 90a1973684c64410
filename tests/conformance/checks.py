"""What must hold of all that a session has reported."""

import asyncio
import copy
import itertools
import math
from contextlib import asynccontextmanager

from tests.conformance.driver import until
from tests.conformance.game import change, first_tree
from tests.conformance.worlds import RADIUS

PRECISION = 0.01
"""Of a position in a frame, after it has been carried on by a float32 velocity."""


def check_frames(session):
    """A program that follows only the frames' differences must end up with the client's state."""
    known, before = set(), None
    for frame in session.frames:
        state = frame.state
        assert set(frame.destroyed) <= set(frame.left) <= known, f"at tick {frame.tick}"
        known -= set(frame.left)
        assert not known & set(frame.entered), f"a second enter at tick {frame.tick}"
        known |= set(frame.entered)
        if state.tick != frame.tick:
            before = None
            continue
        assert known == set(state.entities), f"at tick {frame.tick}"
        now = {entity.id: entity.props for entity in (state.me, *state.entities.values())}
        for id in (now.keys() & before.keys()) - set(frame.entered) if before else ():
            new = {k: v for k, v in now[id].items() if repr(v) != repr(before[id].get(k))}
            assert frame.changed.get(id, {}) == new, f"entity {id} at tick {frame.tick}"
        before = now


def check_views(session, since=0):
    """Compare each tick's view with the game's census of it. Return how many were compared."""
    compared = 0
    for earlier, frame in itertools.pairwise(session.frames[since:]):
        state = earlier.state
        if frame.snapshot or not state.tick == earlier.tick == frame.tick - 1:
            continue
        for census in (event.fields for event in frame.events if event.name == "census"):
            assert math.dist(state.me.position, census["at"]) < PRECISION, f"at tick {state.tick}"
            seen = {id: e for id, e in state.entities.items() if e.kind == "Thing"}
            for id, kind, x, y, age in census["found"]:
                if entity := seen.pop(id, None):
                    assert (entity.kind, entity.props) == (kind, {"age": age})
                    assert math.dist(entity.position, (x, y)) < PRECISION, f"at tick {state.tick}"
                else:
                    assert math.dist((x, y), census["at"]) > RADIUS - PRECISION, f"{id} is missing"
            for entity in seen.values():
                assert abs(math.dist(entity.position, census["at"]) - RADIUS) < PRECISION, entity
            compared += 1
    return compared


async def among_things(session, x=None, count=4):
    """Surround the player with things that walk in and out of its view, and start the census."""
    x, y = x or session.me.position[0], session.me.position[1]
    places = [(x + 12 * (n - count / 2), y + 20 * (-1) ** n) for n in range(count)]
    things = await asyncio.gather(*(session.call("make", x=x, y=y) for x, y in places))
    await asyncio.gather(*(session.call("roam", thing=thing) for thing in things))
    await session.call("start_census")


async def view_is_right(session):
    since = len(session.frames)
    await until(lambda: check_views(session, since) >= 5)


def check_trees(seat, session, editor):
    """In each frame, the editor's tree must be the one that so many edits lead to."""
    trees, tree = [{}], first_tree()
    for frame in session.frames:
        state = frame.state
        if entity := state.me if session is editor else state.entities.get(editor.me.id):
            edits = entity.props["edits"]
            while len(trees) <= edits:
                change(tree, len(trees) - 1)
                trees.append(copy.deepcopy(tree))
            assert repr(entity.props["tree"]) == repr(seat.form(trees[edits])), f"edit {edits}"


async def check_edits(seat, editor, calls, *watchers):
    """The calls `edit(0)`, `edit(1)` and so on must have run once each, in order, as all see it."""
    count = len(calls)
    assert await asyncio.gather(*calls) == list(range(1, count + 1))
    assert (await seat.truth(editor))["properties"]["ledger"] == list(range(count))
    for watcher in watchers:
        await until(
            lambda w=watcher: (e := w.entities.get(editor.me.id)) and e.props["edits"] == count
        )
    for session in (editor, *watchers):
        check_trees(seat, session, editor)


@asynccontextmanager
async def editing(seat, editor, *watchers):
    """Keep some calls on their way from before the block until after it, and then check them."""
    calls = []

    async def keep_calling():
        while True:
            calls.append(editor.call("edit", n=len(calls)))
            await asyncio.sleep(0.03)
            await asyncio.wait([calls[max(len(calls) - 20, 0)]])

    async def more_are_answered():
        next_one = len(calls) + 2
        await until(lambda: next_one < len(calls) and calls[next_one].done())

    calling = asyncio.create_task(keep_calling())
    try:
        await more_are_answered()
        yield
        await more_are_answered()
    finally:
        calling.cancel()
    await check_edits(seat, editor, calls, *watchers)
