"""The processes of a simulated world, and the controls that a test has over them."""

import copy
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, Future
from functools import partial
from itertools import chain
from random import Random
from typing import Any

import jwt

from cluster.simulation.client import SimulatedClient
from cluster.simulation.network import Network, SimulatedProcess
from cluster.simulation.tasks import SimulatedTasks
from cluster.store import Location, Store, open_store
from cluster.store.batching import BatchingStoreService
from cluster.tasks.worker import Worker
from gateway.client.core import ClientCore
from gateway.sessions import Policy, Sessions
from gateway.sessions.tokens import TokenRules
from shard.entities.owned import OwnedEntity
from shard.game.code import GameCode
from shard.game.rules import Rules
from shard.machine import (
    COORDINATOR,
    STORE,
    Address,
    Role,
    gateway_address,
    region_address,
    worker_address,
)
from shard.messages.calls import ReadReceipt, Receipt, SubmitCall
from shard.messages.storage import Call
from shard.settings import WorldSettings
from shard.shard import Shard

_TOKENS, _NEVER = TokenRules(bytes(32)), 2**40


class _InlineExecutor(Executor):
    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class Simulation:
    """A store, regions and gateways. It has no coordinator until a `SimulatedPool` starts one."""

    def __init__(
        self,
        settings: WorldSettings,
        rules: Rules,
        *,
        shards: int = 1,
        gateways: int = 1,
        workers: int = 1,
        seed: int = 0,
        store: Location | None = None,
        on_error: Callable[[Exception], None] | None = None,
        check_invariants: bool = True,
        stopwatch: Callable[[], float] | None = None,
    ) -> None:
        """Start the world, and run it until it is populated and its regions are in step.

        Regions time their work by `stopwatch`, or else by what they are charged. There are
        `workers` only if the game has tasks.
        """
        self._stopwatch = stopwatch
        self.settings = settings
        self.versions: dict[str, GameCode] = {}
        """The code that a deploy can name."""
        self.set_rules(rules)
        self._on_error = on_error
        self._random = Random(seed)
        self.network = Network(self._random, check_invariants=check_invariants)
        self.store_thread: Executor = _InlineExecutor()
        """Runs the batches of each store process that starts from now on."""
        self.store_process: SimulatedProcess | None = None
        self.store = open_store(store, settings, shards, self.network.now)
        self.shards: dict[int, Shard] = {}
        self.gateways: dict[int, Sessions] = {}
        self.workers = workers
        self.tasks = SimulatedTasks(self.network)
        self.clients: list[SimulatedClient] = []
        self.tick = max(1, round(self.store.world_time(self.network.now) * settings.tick_rate))
        """The last tick that `step` has run past."""
        regions = map(region_address, self.store.regions.covers)
        for address in (STORE, *regions, *map(gateway_address, range(gateways))):
            self.start(address)
        self.start_workers()
        self.step(5)

    def start_workers(self) -> None:
        for address in map(worker_address, range(self.workers)):
            (self.start if self.has_tasks else self.kill)(address)

    def step(self, ticks: int = 1) -> None:
        """Run until a tick's frames are out, which is early enough to give input for the next."""
        self.tick += ticks
        seconds = (self.tick + 0.4) / self.settings.tick_rate
        self.network.run_until(seconds - self.store.world_time(0.0))

    def step_until(self, condition: Callable[[], object], *, limit: int = 1000) -> None:
        for _ in range(limit):
            if condition():
                return
            self.step()
        raise TimeoutError(f"the condition did not hold within {limit} ticks")

    def charge(self, seconds: float) -> None:
        """Have the work that a region is in the middle of take this long in virtual time."""
        process = self.network.running
        assert process is not None
        assert isinstance(process.machine, Shard)
        process.worked += seconds
        for passed in (0.0, seconds):  # the first notes which handler is running
            process.machine.time_limit.note_time(passed, str)

    def _work_so_far(self) -> float:
        return self.network.running.worked if self.network.running else 0.0

    def connect(
        self,
        name: str,
        options: Mapping[str, Any] | None = None,
        *,
        gateway: int = 0,
        claims: Mapping[str, Any] | None = None,
    ) -> SimulatedClient:
        """Start a login, by a token if it has `claims`. Its first frame comes a few ticks later."""
        login: dict[str, Any] = {"name": name}
        if claims is not None:
            login = {"token": jwt.encode({"sub": name, "exp": _NEVER, **claims}, _TOKENS.secret)}
        client = SimulatedClient(self.network, ClientCore(**login, options=options or {}))
        self.clients.append(client)
        self.resume(client, gateway=gateway)
        return client

    def resume(self, client: SimulatedClient, *, gateway: int = 0) -> None:
        client.connect(gateway_address(gateway), self.gateways[gateway])

    def submit(self, call: Call, region: int) -> None:
        """Give a region a call from outside, as the coordinator would. A crash may lose it."""
        if process := self.network.processes.get(address := region_address(region)):
            message = SubmitCall(copy.deepcopy(call))
            self.network.drive(address, partial(process.machine.receive, COORDINATOR, message))

    def receipt(self, key: str) -> Receipt:
        [receipt] = self.store.look_up([ReadReceipt(b"", key)])
        assert isinstance(receipt, Receipt)
        return receipt

    def start(self, address: Address) -> None:
        """Start a process, in place of the one at `address` if there is one."""
        self.kill(address)
        clock_offset = self._random.uniform(-1000, 1000)
        if address.role is Role.REGION:
            nonce = self._random.randbytes(16)
            shard = Shard(address.number, self.code, nonce, self._on_error)
            self.shards[address.number] = shard
            shard.stats.stopwatch = self._stopwatch or self._work_so_far
            self.network.start(address, shard, clock_offset)
        elif address.role is Role.GATEWAY:
            sessions = self.gateways[address.number] = Sessions(
                self.settings, self._random.randbytes, Policy(tokens=_TOKENS)
            )
            self.network.start(address, sessions, clock_offset)
        elif address.role is Role.WORKER:
            nonce, start = self._random.randbytes(16), partial(self.tasks.start, address)
            worker = Worker(address.number, self.workers, self.code, nonce, start)
            self.network.start(address, worker, clock_offset)
        else:
            self._start_writer(address, clock_offset)

    def _start_writer(self, address: Address, clock_offset: float) -> None:
        """All writers share one connection, and each remembers for itself."""
        first, network = self.store_process, self.network
        if address == STORE:  # the new process reads the same computer's clock
            clock_offset = first.clock(network.now) - network.now if first else 0.0
            store = self.store
            store.forget()
        else:
            store = Store(self.store.connection)
            store.dropped = self.store.dropped
            store.shared_time = lambda now: (self.store_process or process).clock(network.now)
        wake = partial(network.wake, address)
        network.start(
            address, BatchingStoreService(lambda: store, wake, self.store_thread), clock_offset
        )
        process = network.processes[address]
        if address == STORE:
            self.store_process = process

    def kill(self, address: Address) -> None:
        self.network.kill(address)
        for client in self.clients:
            for socket in (client.second, client.socket):
                if socket is not None and socket.address == address:
                    client.lose(socket)

    def stop_regions(self) -> None:
        """Have every region save all that it has, in a last tick."""
        for shard in self.shards.values():
            shard.stop()
        while not all(shard.stopped for shard in self.shards.values()):
            self.step()

    @property
    def has_tasks(self) -> bool:
        return bool(self.code.rules.tasks)

    def set_rules(self, rules: Rules) -> None:
        self.versions[""] = GameCode(self.settings, rules)
        self.set_version("")

    def set_version(self, version: str) -> None:
        """Give this one of `versions` to the processes that start from now on."""
        self.code = code = self.versions[version]
        self.settings, self.game = code.settings, code.rules.game(code.settings)

    def entities(self) -> Iterator[tuple[int, OwnedEntity]]:
        """Every entity with its region, between two ticks. One that is changing owner is a copy."""
        held = set()
        for number, shard in self.shards.items():
            if region := shard.region:
                for owned in chain(region.entities.values(), region.table_loader.services.values()):
                    held.add(owned.id)
                    yield number, owned
        for number in self.shards:
            for arrival in self.store.arrivals(number):
                if arrival.record.state and arrival.record.id not in held:
                    owned = OwnedEntity.from_record(arrival.record, self.code.rules.kinds)
                    if not owned.awaits_login:
                        yield number, owned
