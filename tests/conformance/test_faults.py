"""Lost connections and lost processes, each with calls and edits on their way."""

import asyncio
import random

from tests.conformance.checks import among_things, check_edits, check_views, editing, view_is_right
from tests.conformance.driver import failure, until
from tests.conformance.link import DOWN, UP
from tests.conformance.stage import HOME, scenario
from tests.conformance.values import from_json

WINDOW = 128


def edits_seen_by(watcher):
    return sum(entity.props.get("edits", 0) for entity in watcher.entities.values())


@scenario
async def test_calls_run_once_whether_they_or_their_results_were_lost(seat):
    link = await seat.link()
    ann, bob = await seat.join("ann", link.url), await seat.join("bob")
    link.lose(DOWN)
    calls = [ann.call("edit", n=n) for n in range(200)]
    await until(lambda: edits_seen_by(bob) >= WINDOW)
    link.cut()
    await asyncio.gather(*calls)

    link.lose(UP)
    calls += [ann.call("edit", n=n) for n in range(200, 250)]
    await ann.do("move_to", x=105, y=50)
    link.cut()
    await check_edits(seat, ann, calls, bob)
    await until(lambda: ann.me.position == [105, 50])
    assert ann.resumes == 2
    assert ann.connection_states == ["resuming", "connected"] * 2


@scenario
async def test_cuts_at_random_moments_on_a_slow_link_that_splits_bytes(seat):
    link, dice = await seat.link(), random.Random(1)
    link.splits, link.delay = True, 0.02
    ann, bob = await seat.join("ann", link.url), await seat.join("bob", link.url)
    await among_things(ann)
    async with editing(seat, ann, bob):
        for _ in range(8):  # some fall in the middle of a resume
            await asyncio.sleep(dice.uniform(0, 0.5))
            link.cut()
    await view_is_right(ann)
    check_views(ann)
    assert ann.resumes > 0
    assert not any(ann.me.id in frame.left for frame in bob.frames)


@scenario
async def test_what_happened_meanwhile_comes_as_differences(seat):
    link = await seat.link()
    ann, bob = await seat.join("ann", link.url), await seat.join("bob")
    stays, goes = await bob.call("make", x=95, y=50), await bob.call("make", x=105, y=50)
    await until(lambda: set(ann.entities) == {bob.me.id, stays, goes})
    link.lose(DOWN)
    await bob.call("vanish", thing=goes)
    await bob.call("edit", n=0)
    comes = await bob.call("make", x=100, y=55)
    await until(lambda: set(bob.entities) == {ann.me.id, stays, comes})
    since = len(ann.frames)
    link.cut()
    await until(lambda: comes in ann.entities)
    frame = next(frame for frame in ann.frames[since:] if frame.snapshot)
    assert (frame.entered, frame.left, list(frame.changed)) == ([comes], [goes], [bob.me.id])


@scenario
async def test_a_connection_that_falls_silent_is_given_up(seat):
    link = await seat.link()
    ann, bob = await seat.join("ann", link.url), await seat.join("bob")
    async with editing(seat, ann, bob):
        link.lose(UP, DOWN)
        await until(lambda: ann.resumes)
    assert not any(ann.me.id in frame.left for frame in bob.frames)


@scenario
async def test_a_session_that_ends_tells_calls_in_doubt_from_those_never_sent(seat):
    link = await seat.link()
    ann, bob = await seat.join("ann", link.url), await seat.join("bob")
    hasty = await seat.join("cat", link.url, resume_timeout=0.5)
    link.lose(DOWN)
    calls = [ann.call("edit", n=n) for n in range(WINDOW + 10)]
    await until(lambda: edits_seen_by(bob) >= WINDOW)
    link.refuses = True
    link.cut()
    assert await hasty.ended() == ("Unreachable", "unreachable")
    await until(lambda: not bob.entities)  # the grace period is over
    link.refuses = False

    assert await ann.ended() == ("Expired", "expired")
    outcomes = [await failure(call) for call in calls]
    assert outcomes == [("OutcomeUnknown", None)] * WINDOW + [("Expired", "expired")] * 10
    assert (await seat.truth(ann))["properties"]["ledger"] == list(range(WINDOW))
    assert ann.connection_states == ["resuming", "closed"]


@scenario
async def test_a_gateway_is_killed(seat):
    await seat.together(seat.world.restore_gateways)
    ann, bob = await seat.join("ann", seat.gateway(1), seat.gateway(0)), await seat.join("bob")
    await among_things(ann)
    async with editing(seat, ann, bob):
        await seat.together(seat.world.kill_second_gateway)
    await view_is_right(ann)
    assert (ann.resumes, ann.url.rstrip("/"), bob.resumes) == (1, seat.gateway(0), 0)
    assert not any(bob.me.id in frame.left for frame in ann.frames)


@scenario
async def test_a_region_is_killed(seat):
    border = seat.world.border
    ann = await seat.join("ann", at=(border - 10, HOME[1]))
    bob = await seat.join("bob", at=(border + 10, HOME[1]))
    await among_things(ann, border)
    async with editing(seat, ann, bob):
        await ann.do("move_to", x=border - 10, y=70)
        await seat.together(seat.world.kill_first_region)
    await until(lambda: ann.me.position == [border - 10, 70])
    await view_is_right(ann)
    assert ann.connection_states == bob.connection_states == []  # the gateway answered pings


@scenario
async def test_a_redirect_misses_no_frame(seat):
    await seat.together(seat.world.restore_gateways)
    link = await seat.link(seat.world.gateway_ports[1])
    link.delay = 0.4  # so that the new connection is ahead of the old one's last frames
    ann = await seat.join("ann", link.url)
    await ann.call("listen", channel=seat.name("counts"))
    await among_things(ann)
    async with editing(seat, ann):
        await seat.together(seat.world.retire_second_gateway)
        await until(lambda: ann.url.rstrip("/") == seat.gateway(0))
    await view_is_right(ann)
    check_views(ann)
    # A busy region may skip a tick's number, so the game counts the ticks that it has run.
    numbers = [event.fields["number"] for event in ann.events("census")]
    assert numbers == list(range(1, len(numbers) + 1))
    assert (ann.resumes, ann.connection_states) == (0, [])
    lines = [event.fields["number"] for event in ann.events("count")]
    assert lines == sorted(set(lines))
    assert lines[-1] > numbers[-1] - 20  # they still come, though a late region may have cost some


@scenario
async def test_the_description_is_asked_for_again_after_a_cut_and_changes_with_a_deploy(seat):
    async def commands(asking):
        description = from_json(await asking)
        assert description["fingerprint"] == ann.fingerprint
        (tester,) = (kind for kind in description["kinds"] if kind["name"] == "Tester")
        assert "ledger" not in [prop["name"] for prop in tester["properties"]]
        return {command["name"]: command for command in tester["commands"]}

    link = await seat.link()
    ann = await seat.join("ann", link.url)
    link.lose(UP)
    asking = ann.do("describe")
    await ann.frames_pass(2)
    link.cut()
    before, old = await commands(asking), ann.fingerprint
    assert before["edit"]["doc"] == "Changes the tree, and returns how often that was done."
    assert before["edit"]["result"] == {"type": "int"}

    had = set(ann.me.props)
    async with editing(seat, ann):
        await seat.together(seat.world.deploy_changes)
        await until(lambda: ann.fingerprint != old)
    assert had ^ set(ann.me.props) == {"fad", "habit"}
    assert (await commands(ann.do("describe"))).keys() - before.keys() == {"novelty"}
    assert ann.new_fingerprints == [ann.fingerprint]
    assert (await ann.call("novelty"), ann.resumes) == ("new", 1)
