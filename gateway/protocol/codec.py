"""Encodes and decodes messages, and validates everything that a client sent."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.msgpack import Decoder, Encoder

from gateway.protocol.errors import Code, ProtocolError
from gateway.protocol.limits import MAX_MESSAGE_BYTES, MAX_NAME_LENGTH, MAX_NESTING
from gateway.protocol.messages import (
    EMPTY_MAP,
    HELLO,
    NIL,
    VERSION,
    VERSIONS,
    CallMessage,
    CameraMessage,
    ClientMessage,
    Greeting,
    Hello,
    MoveMessage,
    ServerMessage,
    SteerMessage,
)
from shard.cameras import Camera, checked_camera
from shard.messages.steering import STEP
from shard.player_names import name_fault
from shard.schema.plain_forms import plain_form


class _HelloOfAnyVersion(msgspec.Struct, tag=HELLO, array_like=True):
    """The start of a hello, which no version changes."""

    version: int


_UNREADABLE = (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError)

encode: Callable[[ClientMessage | ServerMessage], bytes] = Encoder().encode
_client_messages: Decoder[ClientMessage] = Decoder(ClientMessage)
_server_messages: Decoder[ServerMessage] = Decoder(ServerMessage)
_any_hello = Decoder(_HelloOfAnyVersion)
_any_value: Decoder[Any] = Decoder()


def pack_map(values: Mapping[str, Any], what: str) -> Raw:
    """Pack arguments or options, or raise `ProtocolError` if a gateway would refuse them.

    Typed values, such as dataclasses, take their plain forms.
    """
    return Raw(msgspec.msgpack.encode(_plain(values, what, MAX_NESTING, takes_typed=True)))


def decode_server_message(data: bytes) -> ServerMessage:
    try:
        return _server_messages.decode(data)
    except _UNREADABLE as error:
        raise ProtocolError(f"unreadable message from the server: {error}") from None


def decode_client_message(data: bytes) -> ClientMessage:
    """Raise `ProtocolError`, and nothing else, for whatever is not a valid message.

    Arguments and options come back packed afresh, so a region reads exactly what was checked.
    """
    if len(data) > MAX_MESSAGE_BYTES:
        raise ProtocolError(
            f"a message of {len(data)} bytes is over the limit of {MAX_MESSAGE_BYTES}", Code.TOO_BIG
        )
    try:
        message = _client_messages.decode(data)
    except _UNREADABLE as error:
        _check_version(_version_of(data))
        raise ProtocolError(f"unreadable message: {error}") from None
    if isinstance(message, SteerMessage):
        if len(message.steps) % STEP.size:
            raise ProtocolError(f"a step has {STEP.size} bytes, and one is cut short")
    elif isinstance(message, MoveMessage):
        if not (math.isfinite(message.x) and math.isfinite(message.y)):
            raise ProtocolError(f"a position must be finite, not ({message.x}, {message.y})")
    elif isinstance(message, CameraMessage):
        try:
            checked_camera(Camera(message.x, message.y, message.half_width, message.half_depth))
        except ValueError as error:
            raise ProtocolError(str(error)) from None
    elif isinstance(message, CallMessage):
        _check_name(message.command, "a command's name", Code.BAD_MESSAGE)
        message.arguments = _repack(message.arguments, "arguments")
        if not math.isfinite(message.drawn or 0.0):
            raise ProtocolError(f"a call's tick must be finite, not {message.drawn}")
    elif isinstance(message, Hello):
        _check_version(message.version)
        _check_greeting(message.greeting)
        options = message.greeting.options
        message.greeting.options = EMPTY_MAP if options == NIL else _repack(options, "options")
    return message


def _version_of(data: bytes) -> int:
    try:
        return _any_hello.decode(data).version
    except _UNREADABLE:
        return VERSION


def _check_version(version: int) -> None:
    if version not in VERSIONS:
        spoken = f"protocol version {VERSIONS[0]} to {VERSION}"
        raise ProtocolError(f"this gateway speaks {spoken}, not {version}", Code.BAD_VERSION)


def _check_greeting(greeting: Greeting) -> None:
    if greeting.inspect:
        if greeting.name is not None or greeting.resume is not None:
            raise ProtocolError("an inspector's hello takes a token, and no name or resume")
    elif [greeting.name, greeting.token, greeting.resume].count(None) != 2:
        raise ProtocolError("a hello needs exactly one of name, token and resume")
    if greeting.name is not None:
        _check_name(greeting.name, "a name", Code.BAD_NAME)


def _check_name(name: str, what: str, code: Code) -> None:
    if fault := name_fault(name, MAX_NAME_LENGTH):
        raise ProtocolError(f"{what} {fault}", code)


def _repack(packed: Raw, what: str) -> Raw:
    # Reading a Raw skipped over it, which proved that every length it declares is really there.
    try:
        values = _any_value.decode(packed)
    except _UNREADABLE as error:
        raise ProtocolError(f"unreadable {what}: {error}") from None
    if not isinstance(values, dict):
        raise ProtocolError(f"{what} must be a map")
    return Raw(msgspec.msgpack.encode(_plain(values, what, MAX_NESTING, takes_typed=False)))


def _plain(value: object, what: str, depth: int, *, takes_typed: bool) -> object:
    """Return `value` as built-in types, all of which msgpack has without extensions."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, bytes):
        return bytes(value)
    if isinstance(value, str):
        try:
            return value.encode().decode()
        except UnicodeError:
            raise ProtocolError(f"text in {what} must be valid Unicode") from None
    if isinstance(value, int):
        if not -(2**63) <= value < 2**64:
            raise ProtocolError(f"an integer in {what} must fit 64 bits")
        return int(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ProtocolError(f"a number in {what} must be finite, not {value}")
        return float(value)
    if isinstance(value, Mapping | list | tuple):
        if depth == 0:
            raise ProtocolError(f"{what} may be nested {MAX_NESTING} deep at most")
        part = partial(_plain, what=what, depth=depth - 1, takes_typed=takes_typed)
        if not isinstance(value, Mapping):
            return [part(item) for item in value]
        pairs = [(k if isinstance(k, tuple) else part(k), part(v)) for k, v in value.items()]
        if not all(isinstance(key, str) for key, _ in pairs):
            raise ProtocolError(f"the keys of a map in {what} must be strings")
        return dict(pairs)
    converted = value
    if hasattr(value, "__array__") and hasattr(value, "tolist"):  # NumPy, without importing it
        converted = value if hasattr(listed := value.tolist(), "tolist") else listed
    elif takes_typed:
        with suppress(TypeError, ValueError):
            converted = plain_form(value)
    if converted is value:
        raise ProtocolError(
            f"{what} may hold only nil, booleans, numbers, text, bytes, arrays and maps, "
            f"not {type(value).__name__}"
        )
    return _plain(converted, what, depth, takes_typed=takes_typed)
