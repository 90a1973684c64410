"""The committed worldshard.js against its sources and its type declarations."""

import re
from contextlib import closing
from hashlib import sha256
from pathlib import Path

from tests.gateway.javascript.node import Node

CLIENT = Path(__file__).parents[3] / "gateway/javascript"


def test_the_bundle_is_neither_stale_nor_edited():
    header, code = (CLIENT / "worldshard.js").read_bytes().split(b"\n\n", 1)
    sources = b"".join(path.read_bytes() for path in sorted(CLIENT.glob("src/**/*.js"), key=str))
    checksum = sha256(sources + code).hexdigest()
    assert header.decode().endswith(checksum), "edit gateway/javascript/src, then `make javascript`"


def test_the_types_declare_exactly_what_the_bundle_exports():
    types = (CLIENT / "worldshard.d.ts").read_text("utf-8")
    declared = re.findall(r"^export (?:class|const|function) (\w+)", types, re.M)
    with closing(Node()) as node:
        url = (CLIENT / "worldshard.js").as_uri()
        assert node.run("return Object.keys(await import(url))", url=url) == sorted(declared)
