"""CURVE keys derived from a world's secret, and the ZAP handler that admits peers with them."""

import hmac
from typing import NamedTuple

import zmq
from zmq.utils import z85

_ZAP_ENDPOINT = "inproc://zeromq.zap.01"


class KeyPair(NamedTuple):
    """Both keys are encoded in Z85."""

    public: bytes
    secret: bytes

    @classmethod
    def derive(cls, world_secret: bytes, purpose: str) -> "KeyPair":
        secret = z85.encode(hmac.digest(world_secret, purpose.encode(), "sha256"))
        return cls(zmq.curve_public(secret), secret)

    def __repr__(self) -> str:
        return "KeyPair(...)"


class LinkAuthenticator:
    """Answers ZeroMQ's authentication requests (RFC 27). Create it before binding any socket."""

    def __init__(self, context: "zmq.Context[zmq.Socket[bytes]]", admitted: KeyPair) -> None:
        self._admitted: bytes = z85.decode(admitted.public)
        self.socket = context.socket(zmq.REP)
        self.socket.bind(_ZAP_ENDPOINT)

    def answer(self) -> int:
        """Answer every waiting request, and return how many peers were refused."""
        refused = 0
        while self.socket.poll(0):
            version, request, _, _, _, mechanism, *credentials = self.socket.recv_multipart()
            known = mechanism == b"CURVE" and hmac.compare_digest(credentials[0], self._admitted)
            self.socket.send_multipart(
                [version, request, b"200" if known else b"400", b"", b"", b""]
            )
            refused += not known
        return refused
