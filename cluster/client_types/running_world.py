"""Asks a running world for its game's description."""

import asyncio
import re
from collections.abc import Callable
from typing import Any

import msgpack

from cluster.errors import UsageError, UserError
from gateway.client.endpoints import Endpoint, parse_endpoints
from gateway.client.errors import ClientError, LoginRefused
from gateway.client.player import connect
from gateway.client.sockets import open_socket
from gateway.protocol import Code, encode
from gateway.protocol.messages import (
    CHART,
    DESCRIBE,
    DESCRIPTION,
    GOODBYE,
    VERSION,
    Greeting,
    Hello,
)

ANSWER_SECONDS = 30.0


def fetch_description(
    url: str, token: str | None, guest: str | None, tell: Callable[[str], None]
) -> object:
    """An inspector leaves no trace in the world, so a player logs in only where that is refused."""
    try:
        [endpoint] = parse_endpoints(re.sub("^http", "ws", url))
    except ValueError as error:
        raise UsageError(f"--url: {error}") from None
    try:
        description = asyncio.run(_ask(endpoint, token, guest, tell))
    except TimeoutError:
        raise UserError(
            f"{url} did not describe its game within {ANSWER_SECONDS:g} s; try again"
        ) from None
    except LoginRefused as error:
        remedy = "give a valid --token, as from `worldshard token NAME --admin`"
        is_login = error.code == Code.UNAUTHORIZED
        raise UserError(f"{url} refused: {error}{f'; {remedy}' * is_login}") from None
    except (ClientError, ValueError) as error:
        raise UserError(f"cannot ask {url}: {error}") from None
    if description is None:
        raise UserError(
            f"{url} does not describe its game to players; give an admin's --token, "
            "or set share_description = True in the game"
        )
    return description


async def _ask(
    endpoint: Endpoint, token: str | None, guest: str | None, tell: Callable[[str], None]
) -> object:
    async with asyncio.timeout(ANSWER_SECONDS):
        if guest is None:
            try:
                return await _ask_as_inspector(endpoint, token)
            except LoginRefused as error:
                if token is None or error.code != Code.UNAUTHORIZED:
                    raise
            tell("The token may not inspect, so this logs in as its player.")
        async with connect(endpoint.url, name=guest, token=None if guest else token) as client:
            return await client.describe()


async def _ask_as_inspector(endpoint: Endpoint, token: str | None) -> object:
    answers: list[list[Any]] = []

    def receive(data: bytes) -> None:
        message = msgpack.unpackb(data, strict_map_key=False)
        if message[0] == CHART:
            socket.send(msgpack.packb([DESCRIBE]))
        elif message[0] in (DESCRIPTION, GOODBYE):
            answers.append(message)
            socket.close()

    hello = encode(Hello(VERSION, Greeting(inspect=True, token=token)))
    socket = open_socket(endpoint, hello, receive)
    try:
        await socket.task
    finally:
        socket.cancel()
    match answers:
        case [[tag, description, *_], *_] if tag == DESCRIPTION:
            return description
        case [[_, code, reason, *_], *_]:
            raise LoginRefused(code, str(reason))
    problem = "its answer is not a gateway's" if socket.fault else socket.problem
    raise ClientError(f"{problem}; check --url, and that the world is up")
