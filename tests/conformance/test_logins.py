"""Beginning and ending a session."""

import asyncio
import socket
import ssl

import pytest

from benchmarks.gateway_harness.certificates import write_certificate
from tests.conformance.checks import editing
from tests.conformance.driver import Failure, failure, until
from tests.conformance.link import DOWN
from tests.conformance.stage import HOME, scenario
from tests.conformance.worlds import RADIUS, token


@scenario
async def test_a_guest_is_the_same_player_at_its_next_login(seat):
    ann, bob = await seat.join("Änn 雪"), await seat.join("bob")
    assert ann.me.props["account"] == [seat.name("Änn 雪"), True, ""]
    assert (ann.me.kind, ann.me.position, ann.tick_rate) == ("Tester", [*HOME], 20)
    assert (ann.map, ann.instance, ann.map_size) == ("main", None, [900, 200])
    assert (ann.view, ann.camera) == (["circle", RADIUS, RADIUS], None)
    assert ann.frames[0].snapshot
    await ann.call("edit", n=0)
    await until(lambda: ann.me.id in bob.entities)
    assert set(bob.entities[ann.me.id].props) - {"fad"} == {"age", "edits", "tree"}

    await ann.do("close")
    assert await ann.ended() == ("Disconnected", "logged_out")
    assert await failure(ann.call("edit", n=1)) == ("Disconnected", "logged_out")
    await until(lambda: not bob.entities)
    again = await seat.join("Änn 雪")
    assert (again.me.id, await again.call("edit", n=1)) == (ann.me.id, 2)


@scenario
async def test_a_token_is_another_account_than_the_guest_of_its_name(seat):
    guest = await seat.join("ann")
    ann = await seat.join(token=token(seat.name("ann"), guild="owls"))
    assert ann.me.props["account"] == [seat.name("ann"), False, "owls"]
    assert ann.me.id != guest.me.id


@scenario
async def test_a_refusal_says_why(seat):
    for bad in ["junk", token("ann", secret="another" * 8), token("ann", seconds=-3600)]:
        assert await failure(seat.join(token=bad)) == ("LoginRefused", "unauthorized")
    assert await failure(seat.join(token=token(" ann"))) == ("LoginRefused", "bad_name")
    with pytest.raises(Failure) as refusal:
        await seat.join("ann", options={"refuse": "not today"})
    assert refusal.value.args == ("LoginRefused", "refused", "not today")


@scenario
async def test_a_login_passes_over_a_gateway_that_is_down(seat):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        nowhere = seat.url(deaf.getsockname()[1])
        assert await failure(seat.join("ann", nowhere)) == ("Unreachable", "unreachable")
        ann = await seat.join("ann", nowhere, seat.gateway(0))
    assert (ann.url.rstrip("/"), ann.resumes) == (seat.gateway(0), 0)


@scenario
async def test_a_login_that_gets_no_answer_times_out(seat):
    link = await seat.link()
    link.flowing.clear()
    assert await failure(seat.join("ann", link.url, login_timeout=0.3)) == (
        "Unreachable",
        "unreachable",
    )


@scenario
async def test_tls_to_a_world_that_is_not_local(seat):
    await seat.together(seat.public_world.start)
    link = await seat.link(seat.public_world.gateway_ports[0])
    url, pass_ = seat.url(link.port, secure=True, host="localhost"), token(seat.name("ann"))
    assert await failure(seat.join("ann", url)) == ("LoginRefused", "unauthorized")
    ann = await seat.join(None, url, token=pass_)
    link.splits = True
    assert await ann.call("edit", n=0) == 1
    link.cut()
    assert await ann.call("edit", n=1) == 2
    assert (len(ann.fingerprint), await ann.do("describe")) == (16, None)

    for wrong in (seat.url(link.port, secure=True), link.url):  # another name, and no TLS
        kind, _ = await failure(seat.join(None, wrong, token=pass_))
        assert kind in ("Unreachable", "LoginRefused")
    await seat.together(seat.public_world.close)


@scenario
async def test_a_redirect_keeps_to_tls(seat):
    world = seat.public_world
    await seat.together(world.start)
    first, second = (seat.url(port, secure=True, host="localhost") for port in world.gateway_ports)
    ann = await seat.join(None, second, token=token(seat.name("ann")))
    assert await ann.call("edit", n=0) == 1
    await seat.together(world.retire_second_gateway)
    await until(lambda: ann.url.rstrip("/") == first)
    assert await ann.call("edit", n=1) == 2
    assert (ann.resumes, ann.connection_states) == (0, [])
    await ann.do("close")
    await seat.together(world.close)


@scenario
async def test_a_certificate_that_nobody_vouches_for_is_refused(seat):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(*write_certificate(seat.folder))
    link = await seat.link(ssl=context)  # it leads to a gateway that would admit the player
    url = seat.url(link.port, secure=True, host="localhost")
    assert await failure(seat.join("ann", url)) == ("Unreachable", "unreachable")


@scenario
async def test_a_newer_login_replaces_the_session_which_does_not_fight_back(seat):
    await seat.together(seat.world.restore_gateways)
    old = await seat.join("ann")
    new = await seat.join("ann", seat.gateway(1))
    assert await old.ended() == ("Replaced", "replaced")
    assert await failure(old.do("move_to", x=1, y=1)) == ("Replaced", "replaced")
    await old.do("close")
    async with editing(seat, new):
        await new.frames_pass(10)
    assert (new.me.id, new.resumes, new.ending) == (old.me.id, 0, None)


@scenario
async def test_a_kick_gives_its_reason_and_stops_the_calls_behind_it(seat):
    ann, bob = await seat.join("ann"), await seat.join("bob")
    await asyncio.to_thread(seat.world.kick, seat.name("bob"), "be nice")
    assert (*await bob.ended(), bob.ending.reason) == ("Disconnected", "kicked", "be nice")

    quitting, behind = ann.call("quit", why="enough"), ann.call("edit", n=0)
    assert await quitting is None
    # Which it is depends on how far the second call had come.
    assert await failure(behind) in [
        ("CommandError", "refused"),
        ("OutcomeUnknown", None),
        ("Disconnected", "kicked"),
    ]
    assert (*await ann.ended(), ann.ending.reason) == ("Disconnected", "kicked", "enough")
    assert (await seat.truth(ann))["properties"]["ledger"] == []


@scenario
async def test_logging_out_leaves_a_call_that_was_sent_in_doubt(seat):
    link = await seat.link()
    ann, bob = await seat.join("ann", link.url), await seat.join("bob")
    link.lose(DOWN)
    doubt = ann.call("edit", n=0)
    await until(lambda: any(entity.props["edits"] for entity in bob.entities.values()))
    await ann.do("close")
    assert await failure(doubt) == ("OutcomeUnknown", None)
