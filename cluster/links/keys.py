"""CURVE keys derived from a world's secret."""

import hmac
from typing import NamedTuple

import zmq
from zmq.utils import z85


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
