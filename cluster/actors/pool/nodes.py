"""The nodes of a world's Ray, and which of them can be given a host.

Ray takes up to a minute to notice a node that is cut off. So a node is in doubt from the moment
that it loses a host until its raylet answers a knock, which a sound one does at once.
"""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from ray._private.state import available_resources_per_node

from cluster.actors.pool.calls import ActorCallFailed, Tasks, task_result
from cluster.actors.ray_node import draining_nodes, living_nodes, node_id
from cluster.actors.versions import ask_versions, mismatch
from cluster.run.config import Site

log = logging.getLogger(__name__)

SURVEY_SECONDS = 1.0
KNOCK_SECONDS = 1.0
VET_SECONDS = 60.0

_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


@dataclass
class Node:
    id: str
    address: str
    port: int = 0
    """Of its raylet."""
    free: float = 0.0
    """CPUs that nothing has reserved."""
    vetted: bool = False
    misfit: str | None = None
    vet_at: float = -math.inf
    doubted: bool = False
    silent: bool = False
    """It has failed a knock, and is still doubted."""
    avoided: bool = False
    ends_at: float | None = None
    """While Ray drains it: the Unix time at which Ray ends it, or infinity."""

    @property
    def draining(self) -> bool:
        return self.ends_at is not None

    @property
    def barred(self) -> bool:
        return self.silent or self.avoided or self.draining or self.misfit is not None

    @property
    def usable(self) -> bool:
        return self.vetted and not self.doubted and not self.barred


class Nodes:
    def __init__(self, site: Site | None, changed: Callable[[], None]) -> None:
        """`changed` is called after each survey too."""
        self.living: dict[str, Node] = {}
        self.own = node_id()
        self._site = site
        self._changed = changed
        self._avoided: set[str] = set()
        self._tasks = Tasks()

    async def open(self) -> None:
        await self._survey()
        self._tasks.spawn(self._keep_surveying())

    def avoid(self, nodes: set[str]) -> None:
        self._avoided = nodes
        for node in self.living.values():
            node.avoided = node.id in nodes

    def doubt(self, name: str) -> None:
        node = self.living.get(name)
        if node is not None and name != self.own and not node.doubted:
            node.doubted = True
            self._tasks.spawn(self._knock_until_answered(node))

    async def answers(self, name: str) -> bool:
        """Wait until it does, or until Ray has given it up."""
        while (node := self.living.get(name)) and node.doubted:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        return node is not None

    async def judge(self, name: str, versions: dict[str, str]) -> None:
        if name not in self.living:
            await self._survey()
        if self._site is None or (node := self.living.get(name)) is None:
            return
        misfit = mismatch(node.id, node.address, versions, self._site.versions)
        if misfit and misfit != node.misfit:
            log.error("not using a node: %s", misfit)
        node.vetted, node.misfit = True, misfit

    async def _keep_surveying(self) -> None:
        while True:
            await asyncio.sleep(SURVEY_SECONDS)
            try:
                if self._site is not None:
                    await self._survey()
                self._changed()
            except Exception:
                log.exception("could not survey the nodes")

    async def _survey(self) -> None:
        found = await asyncio.to_thread(living_nodes)
        free = await asyncio.to_thread(available_resources_per_node)
        draining = await asyncio.to_thread(draining_nodes)
        for name in self.living.keys() - found.keys():
            log.warning("node %s has left the cluster", self.living[name].address)
        self.living = {
            name: self.living.get(name)
            or Node(
                name,
                about["NodeManagerAddress"],
                about["NodeManagerPort"],
                vetted=self._site is None or name in self._site.vetted,
                avoided=name in self._avoided,
            )
            for name, about in found.items()
        }
        for node in self.living.values():
            node.free = free.get(node.id, {}).get("CPU", 0.0)
            if node.id in draining and not node.draining:
                log.warning("Ray is draining node %s, so the world is leaving it", node.address)
            node.ends_at = draining.get(node.id, node.ends_at)  # Ray never takes a drain back
            unproven = (node.misfit or not node.vetted) and not node.draining
            if unproven and time.monotonic() >= node.vet_at:
                node.vet_at = time.monotonic() + VET_SECONDS
                self._tasks.spawn(self._vet(node.id))

    async def _vet(self, name: str) -> None:
        with contextlib.suppress(ActorCallFailed):
            await self.judge(name, await task_result(ask_versions(name), VET_SECONDS))

    async def _knock_until_answered(self, node: Node) -> None:
        while not await knock(node.address, node.port):
            if node.id not in self.living:
                return
            if not node.silent:
                log.warning("node %s does not answer, and gets no work until it does", node.address)
                node.silent = True
                self._changed()
            await asyncio.sleep(KNOCK_SECONDS / 2)
        if node.silent:
            log.info("node %s answers again", node.address)
        node.doubted = node.silent = False
        self._changed()


async def knock(host: str, port: int) -> bool:
    """Whether a gRPC server runs there. The kernel alone would accept for a frozen one."""
    try:
        async with asyncio.timeout(KNOCK_SECONDS):
            reader, writer = await asyncio.open_connection(host, port)
            with contextlib.closing(writer):
                writer.write(_HTTP2_GREETING)
                await reader.read(1)
    except OSError:
        return False
    return True
