"""What a gateway's sockets cost: CPU a frame, memory a connection, and frames beside bad clients.

python -m benchmarks.gateway [--clients N] [--seconds S]
"""

import argparse
import asyncio
import contextlib
import gc
import socket
import tempfile
import time
from collections.abc import Callable, Coroutine
from itertools import pairwise
from multiprocessing.connection import Connection as Pipe
from pathlib import Path
from typing import Any

import psutil
import uvloop

from benchmarks.gateway_harness.certificates import write_certificate
from benchmarks.gateway_harness.clients import GoodClient, run_bad_clients
from benchmarks.gateway_harness.idle_clients import raw_sockets, run_idle_clients
from benchmarks.gateway_harness.stub_world import SETTINGS, StubWorld, frame
from benchmarks.processes import PROCESSES, child, in_new_process
from gateway.server import Certificate, Options
from gateway.server.quotas import raise_file_limit

CPU_TARGET = 1.5
MEMORY_TARGET_KB = 30
FRAME_BYTES = 300
FRAME_RATE_CLIENTS = 200


async def until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(300):
        for _ in iter(lambda: bool(condition()), True):
            await asyncio.sleep(0.05)


def resident_bytes() -> int:
    gc.collect()
    return psutil.Process().memory_info().rss


async def costs(scheme: str, count: int, seconds: float) -> tuple[float, float, float]:
    """The gateway's and a raw write's CPU seconds a frame, and bytes a connection."""
    raise_file_limit(2 * count)
    with contextlib.ExitStack() as stack:
        plain = stack.enter_context(raw_sockets(count))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        certificate = Certificate(*write_certificate(folder)) if scheme in ("wss", "tls") else None
        async with StubWorld(FRAME_BYTES) as stub:
            port = await stub.listen(Options(certificate=certificate))
            before = resident_bytes()
            with child(run_idle_clients, port, scheme, count):
                ticking = asyncio.create_task(stub.keep_ticking())
                await until(lambda: stub.sessions.stats.clients == count)
                ticking.cancel()
                memory = (resident_bytes() - before) / count
                return *await compare_with_raw_writes(stub, plain, seconds), memory


async def compare_with_raw_writes(
    stub: StubWorld, plain: list[socket.socket], seconds: float
) -> tuple[float, float]:
    """The two take turns. The gateway is charged with all of this thread's time but theirs."""
    sends, stats = [each.send for each in plain], stub.sessions.stats
    ticks, data = round(seconds * SETTINGS.tick_rate), frame(stub.tick, FRAME_BYTES)
    frames, began, raw, region = stats.frames, time.thread_time(), 0.0, 0.0
    for _ in range(ticks):
        start = time.thread_time()
        batch = stub.next_batch()
        region += time.thread_time() - start
        stub.deliver(batch)
        await asyncio.sleep(SETTINGS.tick_seconds / 3)
        start = time.thread_time()
        for send in sends:
            send(data)
        raw += time.thread_time() - start
        await asyncio.sleep(SETTINGS.tick_seconds / 3)
    gateway = time.thread_time() - began - raw - region
    assert stats.frames - frames == ticks * len(plain), "frames were dropped"
    return gateway / (ticks * len(plain)), raw / (ticks * len(plain))


def bad_clients_process(port: int) -> None:
    uvloop.run(run_bad_clients(port, FRAME_RATE_CLIENTS))


def good_clients_process(port: int, seconds: float, report: Pipe) -> None:
    async def play() -> None:
        clients = [GoodClient(port, number) for number in range(FRAME_RATE_CLIENTS)]
        await asyncio.gather(*(client.connection.open() for client in clients))
        await until(report.poll)
        counts, arrivals = [len(client.ticks) for client in clients], [time.monotonic()]
        while arrivals[-1] < arrivals[0] + seconds:
            clients[0].arrived.clear()
            await clients[0].arrived.wait()
            arrivals.append(time.monotonic())
        least = min(len(client.ticks) - n for client, n in zip(clients, counts, strict=True))
        gap = max(later - earlier for earlier, later in pairwise(arrivals))
        report.send((least / (arrivals[-1] - arrivals[0]), sum(r.missed for r in clients), gap))
        await asyncio.Event().wait()

    uvloop.run(play())


async def frame_rates(hostile: bool, seconds: float) -> str:
    ours, theirs = PROCESSES.Pipe()
    async with StubWorld(FRAME_BYTES) as stub:
        port, stats = await stub.listen(), stub.sessions.stats
        ticking = asyncio.create_task(stub.keep_ticking())
        with child(good_clients_process, port, seconds, theirs):
            await until(lambda: stats.clients == FRAME_RATE_CLIENTS)
            with child(bad_clients_process, port) if hostile else contextlib.nullcontext():
                await until(lambda: stats.connections > FRAME_RATE_CLIENTS or not hostile)
                ours.send("start")
                began, cpu = time.monotonic(), time.thread_time()
                await until(ours.poll)
                load = (time.thread_time() - cpu) / (time.monotonic() - began)
                refusals = stats.refusals
        ticking.cancel()
    rate, missed, gap = ours.recv()
    return (
        f"slowest {rate:.1f} frames a second, {missed} missed, longest wait {gap * 1000:.0f} ms, "
        f"{load:.0%} of a core, {refusals} refusals"
    )


def _run(work: Callable[..., Coroutine[Any, Any, Any]], *arguments: object) -> Any:
    return uvloop.run(work(*arguments))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=5.0, help="for each transport")
    flags = parser.parse_args()
    print(f"{flags.clients} clients, frames of {FRAME_BYTES} bytes")
    for scheme in ("ws", "tcp", "wss", "tls"):
        gateway, raw, memory = in_new_process(_run, costs, scheme, flags.clients, flags.seconds)
        met = gateway <= CPU_TARGET * raw and memory < MEMORY_TARGET_KB * 1000
        verdict = f"<= {CPU_TARGET}, < {MEMORY_TARGET_KB} kB {'ok' if met else 'MISSED'}"
        print(
            f"{scheme:4}{gateway * 1e6:6.2f} µs a frame, {gateway / raw:.2f} times a raw write of "
            f"{raw * 1e6:.2f} µs; {memory / 1000:4.1f} kB a connection   "
            f"{verdict if scheme in ('ws', 'tcp') else ''}"
        )
    for name, hostile in [("alone", False), (f"beside {FRAME_RATE_CLIENTS} bad", True)]:
        outcome = in_new_process(_run, frame_rates, hostile, 3 * flags.seconds)
        print(f"{FRAME_RATE_CLIENTS} good clients {name}: {outcome}")


if __name__ == "__main__":
    main()
