"""Leaves players and mail in the town at a URL, stops it, and prints what the players last saw."""

import asyncio
import json
import sys

from worldshard.client import connect


async def until(condition):
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(0.01)


async def settle(client, group):
    bag = {"keys": [1, 2**40], "é": []}
    await client.call("settle", bag=bag, seal=b"\0\xff", secret=client.me.id + 1, group=group)
    await client.call("pay", amount=10)
    await client.call("save", amount=10)


async def main(url):
    async with connect(url, name="cy", options={"at": [300, 50]}) as cy:
        await settle(cy, "owls")
    async with (
        connect(url, name="ann", options={"at": [195, 320]}) as ann,
        connect(url, name="bob", options={"at": [205, 315], "layer": 1}) as bob,
    ):
        await settle(ann, "owls")
        await settle(bob, "larks")
        for text in "first", "second", "third":
            await ann.call("write", to="cy", text=text)
        for client in ann, bob:
            await until(lambda client=client: is_followed(client))
        down = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "worldshard", "down", stdout=sys.stderr
        )
        assert await down.wait() == 0
        seen = {
            entity.id: [entity.kind, entity.props]
            for client in (ann, bob)
            for entity in client.entities.values()
            if entity.kind != "Citizen"
        }
    print(json.dumps({"ids": [client.me.id for client in (ann, bob, cy)], "seen": seen}))


def is_followed(client):
    return any(e.kind == "Follower" and e.position[0] > 190 for e in client.entities.values())


asyncio.run(asyncio.wait_for(main(sys.argv[1]), 60))
