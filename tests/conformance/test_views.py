"""What a client knows of the world."""

import asyncio
import itertools

import pytest

from tests.conformance.checks import among_things, check_views
from tests.conformance.driver import until
from tests.conformance.game import CELL, is_wall
from tests.conformance.stage import scenario
from tests.system.world import wait_for


@scenario
async def test_the_view_is_the_games_own_tick_for_tick_on_a_walk_over_a_border(seat):
    border = seat.world.border
    ann = await seat.join("ann", at=(border - 10, 50))
    await among_things(ann, border, count=10)
    region = (await seat.truth(ann))["region"]
    await ann.do("move_to", x=border + 10, y=50)
    await until(lambda: ann.me.position == [border + 10, 50])
    await until(lambda: any(frame.left for frame in ann.frames) and check_views(ann) >= 30)
    assert (await seat.truth(ann))["region"] != region


@scenario
async def test_what_is_destroyed_is_told_from_what_goes_out_of_view(seat):
    ann = await seat.join("ann")
    goes, dies = await ann.call("make", x=95, y=50), await ann.call("make", x=105, y=50)
    await ann.call("jump", thing=goes, x=90.5, y=45.25, altitude=-3.5)
    await until(lambda: len(ann.entities) == 2 and ann.entities[goes].altitude)
    thing = ann.entities[goes]
    assert (thing.position, thing.altitude, thing.velocity) == ([90.5, 45.25], -3.5, [0, 0])
    await ann.call("jump", thing=goes, x=800, y=50)
    await ann.call("vanish", thing=dies)
    await until(lambda: not ann.entities)
    assert [id for frame in ann.frames for id in frame.destroyed] == [dies]
    assert [event.entity for event in ann.events("farewell")] == [dies]


@scenario
async def test_maps_and_instances(seat):
    async def go(session, map, instance=None):
        await session.call("go", x=11, y=11, map=map, instance=instance)
        await until(lambda: (session.map, session.instance) == (map, instance))

    link = await seat.link()
    ann, bob = await seat.join("ann", link.url), await seat.join("bob")
    await until(lambda: ann.entities)
    await go(ann, "isle")
    assert (ann.map_size, ann.me.position, ann.terrain) == ([120, 60], [11, 11], None)
    assert not ann.entities

    await go(ann, "crypt", seat.name("first"))
    await go(bob, "crypt", seat.name("second"))
    link.cut()
    await until(lambda: ann.resumes)
    assert (ann.map, ann.instance, ann.map_size) == ("crypt", seat.name("first"), [80, 50])
    assert not ann.entities
    await go(bob, "crypt", seat.name("first"))
    await until(lambda: bob.me.id in ann.entities)
    await go(ann, "main")
    assert (ann.map_size, ann.entities) == ([900, 200], {})


@scenario
async def test_terrain_follows_the_player_and_its_changes(seat):
    async def check_cells(map_name, columns, rows, built=()):
        await until(lambda: ann.terrain and ann.terrain["bounds"][2] == columns * CELL)
        assert ann.terrain["cell"] == CELL
        assert ann.terrain["bounds"] == [0, 0, columns * CELL, rows * CELL]
        (x0, y0, x1, y1), (x, y) = ann.terrain["known"], ann.me.position
        assert x0 <= max(x - 40, 0) < min(x + 40, columns * CELL) <= x1
        assert y0 <= max(y - 40, 0) < min(y + 40, rows * CELL) <= y1
        cells = list(itertools.product(range(-1, columns + 1, 3), range(-1, rows + 1)))
        points = [((column + 0.5) * CELL, (row + 0.5) * CELL) for column, row in cells]
        answers = await ann.do("is_free", points=points)
        for (column, row), (x, y), answer in zip(cells, points, answers, strict=True):
            if not (0 <= column < columns and 0 <= row < rows):
                assert answer is False
            elif not (x0 <= x < x1 and y0 <= y < y1):
                assert answer is None
            else:
                is_free = not (is_wall(map_name, column, row) or (column, row) in built)
                assert answer is is_free, (column, row)

    ann = await seat.join("ann", at=(100, 140))
    await check_cells("main", 450, 100)
    before = ann.terrain["changed_at"]
    await ann.call("build", x=50.5 * CELL, y=60.5 * CELL)
    await until(lambda: ann.terrain["changed_at"] > before)
    await check_cells("main", 450, 100, built=[(50, 60)])

    await ann.call("go", x=260, y=140, map="main")  # it must forget what is far behind
    await until(lambda: ann.terrain["known"][0] > 100)
    await check_cells("main", 450, 100)
    await ann.call("go", x=11, y=11, map="crypt", instance=seat.name("crypt"))
    await check_cells("crypt", 40, 25)


@scenario
async def test_lines_come_from_afar_in_order_with_their_channel(seat):
    await seat.together(seat.world.restore_gateways)
    ann, bob = await seat.join("ann"), await seat.join("bob", seat.gateway(1), at=(850, 50))
    guild, trade = seat.name("guild"), seat.name("trade")
    await asyncio.gather(ann.call("listen", channel=guild), ann.call("listen", channel=trade))
    said = [(0, channel, {"n": n}) for n, channel in enumerate([guild, trade] * 5)]
    await ann.frames_pass(5)
    await asyncio.gather(*(bob.call("say", channel=channel, **n) for _, channel, n in said))
    await until(lambda: len(ann.events("line")) >= len(said))
    await ann.call("listen", channel=trade, on=False)
    await asyncio.gather(bob.call("say", channel=trade, n=10), bob.call("say", channel=guild, n=11))
    await until(lambda: len(ann.events("line")) > len(said))
    heard = [(line.entity, line.channel, line.fields) for line in ann.events("line")]
    assert heard == [*said, (0, guild, {"n": 11})]
    assert bob.events("line") == []
    await asyncio.to_thread(wait_for, lambda: seat.world.published_lines() > len(heard))


@scenario
async def test_a_camera_is_cut_to_the_limit_and_shows_what_is_under_it(seat):
    ann = await seat.join("ann")
    under, _ = await ann.call("make", x=420, y=45), await ann.call("make", x=430, y=45)
    await ann.do("move_camera", x=200, y=20, half_width=5, half_depth=5)
    await ann.do("move_camera", x=400.5, y=50, half_width=99, half_depth=10)
    await until(lambda: ann.entities)
    assert (ann.camera, list(ann.entities)) == (pytest.approx([400.5, 50, 25, 10]), [under])
    await ann.call("go", x=11, y=11, map="isle")
    await until(lambda: ann.map == "isle")
    assert (ann.camera, ann.entities) == (None, {})
