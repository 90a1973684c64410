"""The nodes of a world's Ray, and which of them can be given a host.

Ray takes up to a minute to notice a node that is cut off. So a node is suspect from the moment that
it loses a host until its raylet answers a probe, which a healthy raylet does at once.
"""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from ray._private.state import available_resources_per_node

from cluster.actors.pool.calls import ActorCallFailed, await_task, spawn
from cluster.actors.ray_node import draining_nodes, living_nodes, node_id, run_on_node
from cluster.actors.versions import read_versions, version_mismatch
from cluster.run.config import ExistingCluster

log = logging.getLogger(__name__)

REFRESH_SECONDS = 1.0
PROBE_SECONDS = 1.0
CHECK_SECONDS = 60.0

_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


@dataclass
class Node:
    id: str
    address: str
    raylet_port: int = 0
    free_cpus: float = 0.0
    """CPUs that nothing has reserved."""
    checked: bool = False
    mismatch: str | None = None
    check_at: float = -math.inf
    suspect: bool = False
    unreachable: bool = False
    """It has failed a probe, and is still suspect."""
    avoided: bool = False
    """An operator has drained it."""
    ends_at: float | None = None
    """While Ray drains it: the Unix time at which Ray ends it, or infinity."""

    @property
    def draining(self) -> bool:
        return self.ends_at is not None

    @property
    def excluded(self) -> bool:
        return self.unreachable or self.avoided or self.draining or self.mismatch is not None

    @property
    def usable(self) -> bool:
        return self.checked and not self.suspect and not self.excluded


class Nodes:
    def __init__(self, cluster: ExistingCluster | None, changed: Callable[[], None]) -> None:
        """`changed` is called when a probe changes a node, and after each refresh."""
        self.living: dict[str, Node] = {}
        self.own = node_id()
        self._cluster = cluster
        self._changed = changed
        self._avoided: set[str] = set()

    async def open(self) -> None:
        await self._refresh()
        spawn(self._keep_refreshing())

    def avoid(self, nodes: set[str]) -> None:
        self._avoided = nodes
        for node in self.living.values():
            node.avoided = node.id in nodes

    def mark_suspect(self, name: str) -> None:
        node = self.living.get(name)
        if node is not None and name != self.own and not node.suspect:
            node.suspect = True
            spawn(self._probe_until_answered(node))

    async def answers(self, name: str) -> bool:
        """Wait until the node answers a probe, or return False once Ray has given up on it."""
        while (node := self.living.get(name)) and node.suspect:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        return node is not None

    async def check_versions(self, name: str, versions: dict[str, str]) -> None:
        if name not in self.living:
            await self._refresh()
        if self._cluster is None or (node := self.living.get(name)) is None:
            return
        mismatch = version_mismatch(node.id, node.address, versions, self._cluster.versions)
        if mismatch and mismatch != node.mismatch:
            log.error("not using a node: %s", mismatch)
        node.checked, node.mismatch = True, mismatch

    async def _keep_refreshing(self) -> None:
        while True:
            await asyncio.sleep(REFRESH_SECONDS)
            try:
                if self._cluster is not None:
                    await self._refresh()
                self._changed()
            except Exception:
                log.exception("could not list the nodes")

    async def _refresh(self) -> None:
        found = await asyncio.to_thread(living_nodes)
        free_cpus = await asyncio.to_thread(available_resources_per_node)
        draining = await asyncio.to_thread(draining_nodes)
        for name in self.living.keys() - found.keys():
            log.warning("node %s has left the cluster", self.living[name].address)
        self.living = {
            name: self.living.get(name)
            or Node(
                name,
                info["NodeManagerAddress"],
                info["NodeManagerPort"],
                checked=self._cluster is None or name in self._cluster.checked,
                avoided=name in self._avoided,
            )
            for name, info in found.items()
        }
        for node in self.living.values():
            node.free_cpus = free_cpus.get(node.id, {}).get("CPU", 0.0)
            if node.id in draining and not node.draining:
                log.warning("Ray is draining node %s, so the world is leaving it", node.address)
            node.ends_at = draining.get(node.id, node.ends_at)  # Ray never takes a drain back
            needs_check = (node.mismatch or not node.checked) and not node.draining
            if needs_check and time.monotonic() >= node.check_at:
                node.check_at = time.monotonic() + CHECK_SECONDS
                spawn(self._fetch_versions(node.id))

    async def _fetch_versions(self, name: str) -> None:
        with contextlib.suppress(ActorCallFailed):
            call = run_on_node(name, read_versions)
            await self.check_versions(name, await await_task(call, CHECK_SECONDS))

    async def _probe_until_answered(self, node: Node) -> None:
        while not await probe(node.address, node.raylet_port):
            if node.id not in self.living:
                return
            if not node.unreachable:
                log.warning("node %s does not answer, and gets no work until it does", node.address)
                node.unreachable = True
                self._changed()
            await asyncio.sleep(PROBE_SECONDS / 2)
        if node.unreachable:
            log.info("node %s answers again", node.address)
        node.suspect = node.unreachable = False
        self._changed()


async def probe(host: str, port: int) -> bool:
    """Whether a gRPC server answers. Connecting is no test, as that works for a frozen one too."""
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            reader, writer = await asyncio.open_connection(host, port)
            with contextlib.closing(writer):
                writer.write(_HTTP2_GREETING)
                await reader.read(1)
    except OSError:
        return False
    return True
