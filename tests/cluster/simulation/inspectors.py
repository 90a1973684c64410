"""An inspector in a simulated world. It reads the wire as the protocol's page describes it."""

import struct
from typing import Any, NamedTuple

import msgpack
import numpy as np

from shard.machine import gateway_address
from tests.gateway.script import FakeLink

LOOK, FOLLOW, FIND, PLAN, TRAPS, DETAILS, FOUND, DECLINED = range(20, 28)


class Details(NamedTuple):
    entity: int
    state: str
    account: list | None
    facts: dict[str, Any] | None
    tick: int
    exact: bool
    sees: list
    seen_by: list


def ids(listed):
    return {entity for entity, _ in listed[1]}


def squares(walls):
    *_, columns, rows, bits = walls
    pairs = np.unpackbits(np.frombuffer(bits, np.uint8)).reshape(rows, columns, 2)
    return 2 * pairs[..., 0] + pairs[..., 1]


def circles(traps):
    return list(struct.iter_unpack("<Qfff", traps[1]))


class Inspector(FakeLink):
    def __init__(self, world, gateway=0, greeting=None, version=2):
        super().__init__()
        self.world, self.gateway = world, gateway
        self.machine = world.gateways[gateway]
        self.tell("open")
        self.say(3, version, greeting or {"inspect": True})

    def tell(self, event, *data):
        action = getattr(self.machine, event)
        self.world.network.drive(gateway_address(self.gateway), lambda t: action(self, *data, t))

    def say(self, *message):
        self.tell("read", msgpack.packb(message))

    def all(self, tag):
        return [message[1:] for message in self.messages if message[0] == tag]

    def next(self, tag, condition=lambda message: True):
        """Runs the world until such a message comes."""
        had = len(self.all(tag))
        self.world.step_until(lambda: any(map(condition, self.all(tag)[had:])), limit=200)
        return next(filter(condition, self.all(tag)[had:]))

    def next_details(self, state, condition=lambda details: True):
        return Details(*self.next(DETAILS, lambda m: m[1] == state and condition(Details(*m))))
