import asyncio
import itertools
import math
import time

import msgspec
import psutil
import pytest
import zmq

from cluster.config.schema import MAX_GATEWAYS, MAX_SHARDS
from cluster.coordinator.member_table import MemberTable
from cluster.coordinator.membership import Membership
from cluster.coordinator.messages import Heartbeat, Process, Report
from cluster.links.driver import BATCHES_PER_TURN, Driver, start_clock
from cluster.links.keys import KeyPair
from cluster.links.sockets import MAX_FILES, Links
from gateway.server.quotas import allow_open_files
from shard.machine import COORDINATOR, STORE, Envelope, Machine, Message, region_address
from tests.system.world import until

SECRET = b"s" * 32
REGION = region_address(3)


class Note(Message):
    number: int
    padding: bytes = b""


class Recorder(Machine):
    def __init__(self):
        super().__init__()
        self.received = []
        self.due = math.inf
        self.rang = None

    def receive(self, sender, message, now):
        if message.number < 0:
            raise ArithmeticError("negative")
        self.received.append((sender, message.number))

    def advance(self, now):
        if now >= self.due:
            self.rang, self.due = now, math.inf
        return self.due


@pytest.fixture
async def links():
    opened = []

    def links(address, secret=SECRET):
        opened.append(Links(address, secret, [Note]))
        return opened[-1]

    yield links
    for each in opened:
        each.close()


@pytest.fixture
async def listen(links):
    drivers = []

    def listen():
        machine, receiver = Recorder(), links(STORE)
        drivers.append(Driver(machine, receiver, start_clock()))
        return machine, receiver, drivers[-1]

    yield listen
    for driver in drivers:
        driver.close()


@pytest.fixture
def raw_socket():
    context = zmq.Context()
    sockets = []

    def connect(endpoint, own_keys):
        socket = context.socket(zmq.PUSH)
        sockets.append(socket)
        if own_keys:
            socket.curve_serverkey = KeyPair.derive(SECRET, "link receiver").public
            socket.curve_publickey, socket.curve_secretkey = own_keys
        sockets.append(socket.get_monitor_socket(zmq.EVENT_DISCONNECTED))
        socket.connect(endpoint)
        return socket, sockets[-1]

    yield connect
    context.destroy(linger=0)


def connected(links, receiver, secret=SECRET):
    sender = links(REGION, secret)
    sender.route(STORE, receiver.endpoint)
    return sender


async def test_messages_arrive_typed_in_order_and_name_their_sender(links, listen):
    machine, receiver, _ = listen()
    sender = connected(links, receiver)
    sender.send(Envelope(STORE, Note(number)) for number in range(5000))
    sender.send([Envelope(STORE, Note(5000))])
    await until(lambda: len(machine.received) == 5001)
    assert machine.received == [(REGION, number) for number in range(5001)]
    assert receiver.endpoint.startswith("tcp://127.0.0.1:")


async def test_a_backlog_longer_than_one_turn_is_not_left_waiting(links, listen):
    machine, receiver, _ = listen()
    senders = [connected(links, receiver) for _ in range(4)]
    for sender in senders:
        sender.send([Envelope(STORE, Note(0))])
    await until(lambda: len(machine.received) == 4)
    for sender in senders:
        for _ in range(100):
            sender.send([Envelope(STORE, Note(1))])
    time.sleep(0.2)  # noqa: ASYNC251 - a long tick, during which the batches pile up
    await until(lambda: len(machine.received) == 404)
    assert len(machine.received) > BATCHES_PER_TURN


@pytest.mark.parametrize("keys", ["none", "its own"])
async def test_a_peer_without_the_secret_is_refused(links, listen, raw_socket, keys):
    machine, receiver, _ = listen()
    own_keys = zmq.curve_keypair() if keys == "its own" else None
    socket, hang_ups = raw_socket(receiver.endpoint, own_keys)
    socket.send(msgspec.msgpack.encode((REGION, STORE, [Note(666)])), zmq.DONTWAIT)
    await until(lambda: hang_ups.poll(0))
    connected(links, receiver).send([Envelope(STORE, Note(1))])
    await until(lambda: machine.received)
    assert machine.received == [(REGION, 1)]
    assert bool(receiver.stats.refused_peers) == (keys == "its own")


async def test_another_worlds_process_is_not_heard(links, listen):
    machine, receiver, _ = listen()
    connected(links, receiver, b"another world").send([Envelope(STORE, Note(666))])
    sender = connected(links, receiver)
    for number in range(20):
        sender.send([Envelope(STORE, Note(number))])
        await until(lambda number=number: (REGION, number) in machine.received)
    assert (REGION, 666) not in machine.received


async def test_a_malformed_batch_is_counted_and_the_link_goes_on(listen, raw_socket):
    machine, receiver, _ = listen()
    socket, _ = raw_socket(receiver.endpoint, KeyPair.derive(SECRET, "link sender"))
    encode = msgspec.msgpack.encode
    good = encode((REGION, STORE, [Note(1)]))
    bad = [
        b"",
        b"\xc1",
        good[:-1],
        encode((REGION, STORE, [["Unknown", 1]])),
        encode((REGION, STORE, [["Note", "one"]])),
        encode((["king", 0], STORE, [Note(2)])),
        encode((REGION, region_address(9), [Note(3)])),
    ]
    for data in [*bad, good]:
        socket.send(data)
    await until(lambda: machine.received)
    assert machine.received == [(REGION, 1)]
    assert receiver.stats.malformed_batches == len(bad)


async def test_a_peer_that_does_not_read_costs_a_bounded_queue_and_never_blocks(links):
    sender = connected(links, links(STORE))
    for _ in range(2000):
        sender.send([Envelope(STORE, Note(0, bytes(50_000)))])
    assert sender.stats.dropped_batches > 1500


async def test_a_message_for_an_unknown_peer_is_dropped(links):
    sender = links(REGION)
    sender.send([Envelope(STORE, Note(0))])
    assert sender.stats.dropped_batches == 1


async def test_messages_follow_a_peer_to_its_new_endpoint(links, listen):
    old_machine, old, _ = listen()
    sender = connected(links, old)
    sender.send([Envelope(STORE, Note(1))])
    await until(lambda: old_machine.received)
    new_machine, new, _ = listen()
    sender.route(STORE, new.endpoint)
    sender.send([Envelope(STORE, Note(2))])
    await until(lambda: new_machine.received)
    assert (old_machine.received, new_machine.received) == ([(REGION, 1)], [(REGION, 2)])


async def test_sockets_to_retired_regions_are_closed(links):
    coordinator, store, regions = links(COORDINATOR), links(STORE), links(REGION)
    members, seconds = MemberTable(0.0, math.inf, coordinator.route), itertools.count()
    process = Process(0.0, "", 0, regions.endpoint, "")
    member = Membership(STORE, Recorder(), process, Report, store.route)

    def start(address):
        members.member_started(address, 0.0, 0.0)
        members.receive(address, Heartbeat(process, Report(), (0.0, 0), True), 0.0)

    def tell_the_store():
        members.advance(next(seconds))
        for to, directory in members.take_outbox():
            if to == STORE:
                member.receive(COORDINATOR, directory, 0.0)

    start(STORE)
    members.complete, before = True, psutil.Process().num_fds()
    for number in range(200):
        start(region := region_address(number))
        tell_the_store()
        for sender in (coordinator, store):
            sender.send([Envelope(region, Note(number))])
        members.retire(region)
        tell_the_store()
        if number % 50 == 49:  # ZeroMQ closes a socket on a thread of its own
            await until(lambda: psutil.Process().num_fds() <= before + 10)
    assert (coordinator.stats.dropped_batches, store.stats.dropped_batches) == (0, 0)


async def test_a_machine_is_advanced_at_the_time_it_asks_for(listen):
    machine, _, driver = listen()
    due = machine.due = time.time() + 0.05
    driver.wake()
    await until(lambda: machine.rang)
    assert machine.rang >= due


async def test_a_machine_that_raises_is_driven_no_further(links, listen):
    machine, receiver, driver = listen()
    connected(links, receiver).send([Envelope(STORE, Note(-1)), Envelope(STORE, Note(1))])
    with pytest.raises(ArithmeticError):
        await asyncio.wait_for(driver.ended, 30)
    assert machine.received == []


async def test_one_process_has_a_link_to_every_other_in_the_largest_world(links):
    assert allow_open_files(MAX_FILES) == MAX_FILES
    coordinator, nobody = links(COORDINATOR), links(STORE)
    members = [region_address(number) for number in range(MAX_SHARDS + MAX_GATEWAYS)]
    for member in members:
        coordinator.route(member, nobody.endpoint)

    coordinator.send(Envelope(member, Note(1)) for member in members)

    assert coordinator.stats.dropped_batches == 0
