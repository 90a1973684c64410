"""The wire protocol: its `messages`, their `codec`, its `limits` and its `errors`."""

from gateway.protocol.codec import decode_client_message, decode_server_message, encode, pack_map
from gateway.protocol.errors import Code, ProtocolError, printable

__all__ = [
    "Code",
    "ProtocolError",
    "decode_client_message",
    "decode_server_message",
    "encode",
    "pack_map",
    "printable",
]
