"""The released Python and JavaScript clients play a real world of today's code."""

import asyncio
import subprocess
from contextlib import asynccontextmanager, closing, suppress

import pytest

from tests.compatibility.release import PROGRAMS
from tests.compatibility.town import town
from tests.needs import need

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("system")]


@pytest.fixture(scope="module")
def gateway_port(release, tmp_path_factory, free_ports):
    with closing(town(tmp_path_factory.mktemp("town"), free_ports(2))) as world:
        world.run("up", "--detach")
        yield world.port + 1


@asynccontextmanager
async def proxy_to(port):
    """Yields its own port, and a function that cuts its connections."""
    writers = []

    async def copy(reader, writer):
        writers.append(writer)
        with closing(writer), suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)

    async def serve(from_client, to_client):
        from_gateway, to_gateway = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(from_client, to_gateway), copy(from_gateway, to_client))

    def cut():
        while writers:
            writers.pop().transport.abort()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1], cut
        cut()


async def play(release, command, scheme, port, *more):
    async with proxy_to(port) as (proxy_port, cut), asyncio.timeout(200):
        urls = [f"{scheme}://127.0.0.1:{number}" for number in (port, proxy_port)]
        program = await asyncio.create_subprocess_exec(
            *command, *urls, *more, env=release.environment, stdout=subprocess.PIPE
        )
        try:
            assert await program.stdout.readline() == b"cut\n"
            cut()
            assert await program.stdout.readline() == b"done\n"
            assert await program.wait() == 0
        finally:
            if program.returncode is None:
                program.kill()
                await program.wait()


@pytest.mark.parametrize("scheme", ["ws", "tcp"])
async def test_the_released_python_client_plays(release, gateway_port, scheme):
    await play(release, [release.python, PROGRAMS / "client.py"], scheme, gateway_port)


@pytest.fixture
def node():
    node = need("node")
    known = subprocess.check_output([node, "--help"], text=True)
    return [node, *(flag for flag in ["--experimental-websocket"] if flag in known)]


async def test_the_released_javascript_client_plays(release, gateway_port, node):
    client = release.source / "gateway" / "javascript" / "worldshard.js"
    await play(release, [*node, PROGRAMS / "client.mjs"], "ws", gateway_port, client.as_uri())
