"""A client written from docs/reference/protocol.md alone. It must import nothing of the product."""

import asyncio
import struct

import msgpack
from websockets.asyncio.client import connect

FRAME, WELCOME, GOODBYE, HELLO, MOVE, CALL, ACK, BYE = range(8)
PING, PONG = 9, 10
MOTION = struct.Struct("<IIiff")
PATIENCE = 120


class Client:
    """Reads only while it waits, so a test decides what is in flight."""

    def __init__(self):
        self.motions, self.props = {}, {}
        self.unapplied, self.results = {}, {}
        self.number = self.acked = 0
        self.goodbye = None

    async def open(self, url, **greeting):
        self.socket = await connect(url, max_size=None, proxy=None, open_timeout=PATIENCE)
        await self.send(HELLO, 1, greeting)
        welcome = await self.receive()
        assert welcome[0] == WELCOME, welcome
        self.id, self.secret, self.tick_rate = welcome[1:4]
        for message in self.unapplied.values():
            await self.send(*message)
        await self.send(ACK, self.acked)
        first = await self.receive()
        assert first[3] is True, "a snapshot follows the welcome"
        await self.apply(*first[1:10])

    async def send(self, *message):
        await self.socket.send(msgpack.packb(message))

    async def receive(self):
        while True:
            async with asyncio.timeout(PATIENCE):
                message = msgpack.unpackb(await self.socket.recv(), strict_map_key=False)
            if message[0] in (FRAME, WELCOME, GOODBYE):
                return message
            if message[0] == PING:
                await self.send(PONG, message[1])

    def queue(self, tag, *items):
        self.number += 1
        self.unapplied[self.number] = (tag, self.number, *items)
        return self.unapplied[self.number]

    async def call(self, command, **arguments):
        await self.send(*self.queue(CALL, command, arguments))
        await self.until(lambda: self.number in self.results)
        return self.results[self.number]

    async def until(self, condition):
        async with asyncio.timeout(PATIENCE):
            while not condition():
                assert self.goodbye is None
                message = await self.receive()
                if message[0] == GOODBYE:
                    self.goodbye = message[1]
                else:
                    assert message[1] > self.tick
                    await self.apply(*message[1:10])

    async def apply(self, tick, applied, snapshot, left, states, moves, changes, _events, results):
        self.tick = tick
        self.unapplied = {n: message for n, message in self.unapplied.items() if n > applied}
        for entity in self.props.keys() - {state[0] for state in states} if snapshot else left:
            del self.motions[entity], self.props[entity]
        for entity, motion, _kind, props in states:
            self.motions[entity] = (tick, *MOTION.unpack(motion))
            self.props[entity] = (self.props.get(entity, {}) if entity == self.id else {}) | props
        for entity, motion in struct.iter_unpack("<Q20s", moves):
            assert entity in self.motions
            self.motions[entity] = (tick, *MOTION.unpack(motion))
        for entity, props in changes:
            self.props[entity] |= props
        for number, code, value in results:
            assert self.results.setdefault(number, (code, value)) == (code, value)
        if results:  # no command of the demo waits, so results come in order
            self.acked = max(self.results)
            await self.send(ACK, self.acked)

    def position(self, entity):
        tick, x, y, _altitude, vx, vy = self.motions[entity]
        seconds = (self.tick - tick) / self.tick_rate
        return x / 1024 + vx * seconds, y / 1024 + vy * seconds

    @property
    def gold(self):
        return self.props[self.id]["gold"]

    async def log_out(self):
        await self.send(BYE)
        await self.until(lambda: self.goodbye)
        assert self.goodbye == "logged_out"
        await self.socket.close()


async def test_the_protocol_page_is_enough_to_play_and_resume(world):
    ann, bob = Client(), Client()
    await ann.open(world.urls[0], name="independent ann", options={"at": [197, 100]})
    await bob.open(world.urls[1], name="independent bob", options={"at": [210, 100]})
    await ann.until(lambda: bob.id in ann.props)
    assert ann.props[bob.id] == {"name": "independent bob"}

    await ann.send(*ann.queue(MOVE, 203, 100))
    await ann.until(lambda: ann.position(ann.id) == (203, 100))
    await bob.until(lambda: ann.id in bob.props and bob.position(ann.id) == (203, 100))
    assert (await ann.call("no_such_command"))[0] == "unknown_command"
    assert (await ann.call("give", to=bob.id, amount=1))[0] is None

    # Of three gifts, one has taken effect unseen, one is on its way and one never left.
    await ann.send(*ann.queue(CALL, "give", {"to": bob.id, "amount": 10}))
    await bob.until(lambda: bob.gold == 1011)
    await ann.send(*ann.queue(CALL, "give", {"to": bob.id, "amount": 100}))
    ann.socket.transport.abort()
    ann.queue(CALL, "give", {"to": bob.id, "amount": 300})
    in_flight, player = list(ann.unapplied), ann.id
    assert len(in_flight) == 3

    await ann.open(world.urls[1], resume=[ann.id, ann.secret])
    await ann.until(lambda: not ann.unapplied and all(n in ann.results for n in in_flight))
    assert [ann.results[number][0] for number in in_flight] == [None] * 3
    assert (ann.id, ann.gold, ann.position(ann.id)) == (player, 589, (203, 100))
    await bob.until(lambda: bob.gold >= 1411)

    assert (await ann.call("teleport", x=350, y=350))[0] is None
    await ann.until(lambda: bob.id not in ann.props)
    await bob.until(lambda: ann.id not in bob.props)
    assert (ann.gold, bob.gold) == (589, 1411)
    await ann.log_out()
    await bob.log_out()
