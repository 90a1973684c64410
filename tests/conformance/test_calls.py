"""Calls, and the values that they carry."""

import asyncio

import pytest

from tests.conformance.checks import check_edits
from tests.conformance.driver import Failure, failure, until
from tests.conformance.game import RECEIVABLE, SENDABLE
from tests.conformance.stage import scenario


@scenario
async def test_every_plain_form_reaches_the_game(seat):
    ann = await seat.join("ann", options={"values": SENDABLE})
    assert (await seat.truth(ann))["properties"]["options"] == repr(seat.form(SENDABLE))


@scenario
async def test_every_plain_form_reaches_the_client_however_the_bytes_are_split(seat):
    link = await seat.link()
    link.splits = True
    ann = await seat.join("ann", link.url)
    results = await asyncio.gather(*(ann.call("sample", index=n) for n in range(len(RECEIVABLE))))
    await until(lambda: len(ann.events("sample")) == len(RECEIVABLE))
    for value, result, event in zip(RECEIVABLE, results, ann.events("sample"), strict=True):
        assert repr(result) == repr(event.fields["value"]) == repr(seat.form(value))
        assert (event.entity, event.channel) == (ann.me.id, None)
    assert ann.resumes == 0


@scenario
async def test_a_record_goes_there_and_back_as_a_map(seat):
    item = {
        "rarity": "rare",
        "found": "2026-03-01T12:30:00+01:00",
        "lasts": 1.5,
        "serial": "12345678-1234-5678-1234-567812345678",
        "tags": ["b", "a"],
        "place": [2, -3],
        "picture": b"\x00\xff",
    }
    kept = seat.form(item | {"tags": ["a", "b"], "place": [2.0, -3], "note": None})
    ann = await seat.join("ann")
    assert repr(await ann.call("keep", item=item)) == repr(kept)
    await until(lambda: ann.me.props["item"])
    assert repr(ann.me.props["item"]) == repr(kept)


@scenario
async def test_each_error_has_its_code_and_the_session_goes_on(seat):
    ann = await seat.join("ann")
    with pytest.raises(Failure) as refusal:
        await ann.call("deny", why="too poor")
    assert refusal.value.args == ("CommandError", "refused", "too poor")
    assert await failure(ann.call("fly")) == ("CommandError", "unknown_command")
    assert await failure(ann.call("edit", n="one")) == ("CommandError", "bad_arguments")
    assert await failure(ann.call("crash")) == ("CommandError", "failed")
    assert await ann.call("edit", n=0) == 1


@scenario
async def test_input_past_a_limit_is_refused_by_the_client_and_costs_no_number(seat):
    ann, deep = await seat.join("ann"), 0
    for _ in range(7):
        deep = [deep]
    assert await failure(ann.call("edit", n=deep)) == ("CommandError", "bad_arguments")
    for value in ([deep], "x" * 8192, float("nan"), float("inf")):
        assert await failure(ann.call("edit", n=value)) == ("BadInput", None)
    for name in ("", "x" * 65, "a\nb"):
        assert await failure(ann.call(name)) == ("BadInput", None)
    camera = ann.do("move_camera", x=1, y=1, half_width=-1, half_depth=1)
    assert await failure(camera) == ("BadInput", None)
    assert (await ann.call("edit", n=0), ann.resumes) == (1, 0)


@scenario
async def test_every_kind_of_edit_is_applied_to_a_deep_value(seat):
    ann, bob, calls = await seat.join("ann"), await seat.join("bob"), []
    for n in range(25):  # one at a time, since the server sends a value whole if much has changed
        calls.append(ann.call("edit", n=n))
        await calls[-1]
    await check_edits(seat, ann, calls, bob)


@scenario
async def test_more_calls_at_once_than_the_window_and_the_unacknowledged_results_hold(seat):
    ann, bob = await seat.join("ann"), await seat.join("bob")
    await check_edits(seat, ann, [ann.call("edit", n=n) for n in range(300)], bob)
    assert await asyncio.gather(*(ann.call("echo", n=n) for n in range(900))) == list(range(900))
    assert ann.resumes == 0


@scenario
async def test_results_that_wait_come_to_their_own_calls(seat):
    link = await seat.link()
    ann = await seat.join("ann", link.url)
    far = await ann.call("make", x=850, y=50)
    squares, edits = [], []
    for n in range(100):
        squares.append(ann.call("square", thing=far, n=n))
        edits.append(ann.call("edit", n=n))
    await edits[0]  # a later call is answered, and the first is not
    link.cut()
    assert await asyncio.gather(*squares) == [n * n for n in range(100)]
    await check_edits(seat, ann, edits)
    assert await failure(ann.call("square", thing=far, n=-1)) == ("CommandError", "refused")
    assert await failure(ann.call("dither", thing=far)) == ("OutcomeUnknown", None)
    assert await ann.call("edit", n=100) == 101
