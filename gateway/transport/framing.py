"""Cuts whole messages out of WebSocket frames, or out of a length-prefixed byte stream."""

import struct
from collections.abc import Iterator

from picows import WSFrame, WSMsgType

from gateway.protocol import Code, ProtocolError

LENGTH = struct.Struct(">I")

_BINARY = WSMsgType.BINARY


class FragmentJoiner:
    __slots__ = ("_limit", "_partial")

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._partial: bytearray | None = None

    def add(self, frame: WSFrame) -> bytes | None:
        """Take a data frame. Return the message if this completes one."""
        kind, partial = frame.msg_type, self._partial
        if frame.rsv1 or frame.rsv2 or frame.rsv3:
            raise ProtocolError("a frame has a reserved bit set, but no extension was agreed")
        if kind == _BINARY and partial is None:
            if frame.fin:
                return frame.get_payload_as_bytes()
            partial = self._partial = bytearray()
        elif kind == WSMsgType.TEXT:
            raise ProtocolError("messages must be binary msgpack, not text")
        elif kind == _BINARY or partial is None:
            raise ProtocolError("the fragments of a message are out of order")
        if len(partial) + frame.payload_size > self._limit:
            raise ProtocolError(f"a message is over the limit of {self._limit} bytes", Code.TOO_BIG)
        partial += frame.get_payload_as_bytes()
        if not frame.fin:
            return None
        self._partial = None
        return bytes(partial)


def length_prefixed(message: bytes) -> bytes:
    return LENGTH.pack(len(message)) + message


class LengthPrefixReader:
    __slots__ = ("_limit", "_pending")

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._pending = bytearray()

    def add(self, data: bytes) -> Iterator[bytes]:
        """Yield the messages that `data` completes. A bad length raises before its body is read."""
        pending = self._pending
        pending += data
        while len(pending) >= LENGTH.size:
            (size,) = LENGTH.unpack_from(pending)
            if size > self._limit:
                raise ProtocolError(
                    f"a message of {size} bytes is over the limit of {self._limit}; "
                    "each starts with its length as 4 big-endian bytes",
                    Code.TOO_BIG,
                )
            end = LENGTH.size + size
            if len(pending) < end:
                return
            message = bytes(pending[LENGTH.size : end])
            del pending[:end]
            yield message
