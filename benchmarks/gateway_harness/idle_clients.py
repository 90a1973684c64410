"""The cheapest possible readers, and the raw TCP write that a frame is compared with."""

import contextlib
import socket
import ssl
import time
from collections.abc import Iterator
from statistics import median

from msgspec.msgpack import encode

from benchmarks.gateway_harness.clients import masked, opening_bytes
from benchmarks.processes import child
from gateway.server.listener import PING_SECONDS
from gateway.server.quotas import raise_file_limit
from gateway.transport.framing import length_prefixed


def run_idle_clients(port: int, scheme: str, count: int) -> None:
    """Reads five times a second and never waits on a socket, so no write pays for a wake-up."""
    raise_file_limit(count)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    websocket, pong = scheme.startswith("ws"), encode([10, 0])
    heartbeat = masked(pong) if websocket else length_prefixed(pong)
    peers: list[socket.socket] = []
    buffer, beat_at = bytearray(65_536), time.monotonic()
    while True:
        if len(peers) < count:
            peer = socket.create_connection(("127.0.0.1", port))
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if scheme in ("wss", "tls"):
                peer = context.wrap_socket(peer)
            if scheme != "raw":
                peer.sendall(opening_bytes(f"idle-{len(peers)}", websocket))
            peer.setblocking(False)
            peers.append(peer)
        else:
            time.sleep(0.2)
            for peer in peers:
                with contextlib.suppress(OSError):
                    while peer.recv_into(buffer):
                        pass
        if scheme != "raw" and time.monotonic() > beat_at + PING_SECONDS:
            beat_at = time.monotonic()
            for peer in peers:
                peer.send(heartbeat)


@contextlib.contextmanager
def raw_sockets(count: int) -> Iterator[list[socket.socket]]:
    """Connected over loopback to another process, which reads them now and then."""
    raise_file_limit(2 * count)
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=count))
        stack.enter_context(child(run_idle_clients, server.getsockname()[1], "raw", count))
        accepted = [stack.enter_context(server.accept()[0]) for _ in range(count)]
        for each in accepted:
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield accepted


def raw_write_seconds(count: int, size: int) -> float:
    """The CPU time of one write, when each of `count` sockets gets one 20 times a second."""
    data, rounds = bytes(size), []
    with raw_sockets(count) as sockets:
        for _ in range(60):
            start = time.thread_time()
            for each in sockets:
                each.send(data)
            rounds.append(time.thread_time() - start)
            time.sleep(max(0.0, 0.05 - rounds[-1]))
    return median(rounds) / count
