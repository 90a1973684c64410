"""Plays the town with the Python client. Arguments: a gateway's URL, and that of a proxy to it.

The line `cut` on its output asks for the proxy's connections to be cut.
"""

import asyncio
import math
import sys
from contextlib import suppress

import pytest

from worldshard.client import (
    Camera,
    CommandError,
    Event,
    LoginRefused,
    OutcomeUnknown,
    Replaced,
    View,
    connect,
)


async def until(condition):
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(0.01)


async def frame_with(client, condition):
    async for frame in client:
        if condition(frame):
            return frame
    raise AssertionError("the session has ended")


async def log_in(ann, bob):
    assert (ann.me.kind, ann.me.position, ann.me.props["gold"]) == ("Citizen", (190, 100), 100)
    assert (ann.tick_rate, ann.map_size, ann.view) == (20, (400, 400), View(50, 55, "circle"))
    await frame_with(bob, lambda frame: ann.me.id in frame.entered)
    assert bob.entities[ann.me.id].props == {"name": ann.me.props["name"]}


async def cross_the_border(ann, bob):
    ann.move_to(230, 100)
    await until(lambda: ann.me.velocity == (20, 0))
    seen = bob.entities[ann.me.id]
    await until(lambda: math.dist(seen.position, (230, 100)) < 0.01 and seen.velocity == (0, 0))
    assert bob.entities[ann.me.id] is seen


async def run_commands(ann, bob):
    assert await ann.call("pay", amount=10) == 90 == ann.me.props["gold"]
    assert await ann.call("save", amount=3) == 3
    samples = {"none": None, "yes": True, "real": 0.1, "large": 2**40, "text": "é😀", "list": [-1]}
    assert await ann.call("samples") == samples
    await ann.call("rename", name="Ann")
    await frame_with(bob, lambda frame: frame.changed.get(ann.me.id) == {"name": "Ann"})
    for keys in [1], [1, 2], [2]:
        await ann.call("settle", bag={"keys": keys}, seal=b"\0\xff", secret=1, group="a")
        assert (ann.me.props["bag"], ann.me.props["seal"]) == ({"keys": keys}, b"\0\xff")


async def get_errors(ann):
    for code, command, arguments in [
        ("refused", "pay", {"amount": 1000}),
        ("unknown_command", "fly", {}),
        ("bad_arguments", "pay", {"amount": "all"}),
        ("failed", "divide", {"by": 0}),
    ]:
        with pytest.raises(CommandError) as caught:
            await ann.call(command, **arguments)
        assert caught.value.code == code
        assert code != "refused" or caught.value.reason == "too little gold"


async def see_events_and_use_a_camera(ann, bob):
    await ann.call("say", text="héllo")
    await frame_with(bob, lambda frame: Event(ann.me.id, "say", {"text": "héllo"}) in frame.events)
    spark = await ann.call("light")
    await frame_with(bob, lambda frame: spark in frame.entered)
    await ann.call("put_out", spark=spark)
    assert (await frame_with(bob, lambda frame: spark in frame.left)).destroyed == [spark]
    bob.move_camera(200, 325, 30, 20)
    await until(lambda: "Clock" in [entity.kind for entity in bob.entities.values()])
    assert bob.camera == Camera(200, 325, 30, 20)


async def resume(ann):
    gold = ann.me.props["gold"]
    print("cut", flush=True)
    while not ann.resumes:
        totals = await asyncio.gather(*(ann.call("pay", amount=-1) for _ in range(3)))
        assert totals == [gold + 1, gold + 2, gold + 3]
        gold += 3
    assert await ann.call("pay", amount=0) == gold


async def end_sessions(url, name, bob):
    with pytest.raises(LoginRefused, match="you are banned"):
        async with connect(url, name="outlaw"):
            pass
    async with connect(url, name=name) as again:
        await until(lambda: bob.ending)
        assert isinstance(bob.ending, Replaced)
        assert again.me.id == bob.me.id
        with suppress(OutcomeUnknown):
            await again.call("misbehave")
        await until(lambda: again.ending)
        assert (again.ending.code, again.ending.reason) == ("kicked", "rude")


async def main(url, proxy_url):
    scheme = url.partition(":")[0]
    async with (
        asyncio.timeout(100),
        connect(url, name=f"{scheme} bob", options={"at": [210, 110]}) as bob,
    ):
        async with connect(proxy_url, name=f"{scheme} ann", options={"at": [190, 100]}) as ann:
            await log_in(ann, bob)
            await cross_the_border(ann, bob)
            await run_commands(ann, bob)
            await get_errors(ann)
            await see_events_and_use_a_camera(ann, bob)
            await resume(ann)
        await frame_with(bob, lambda frame: ann.me.id in frame.left)
        await end_sessions(url, f"{scheme} bob", bob)
    print("done")


asyncio.run(main(*sys.argv[1:]))
