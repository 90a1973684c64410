#!/usr/bin/env python
"""Reads any bytes as a script for a gateway's clients, store and regions, and checks the gateway.

    pip install atheris
    python -m tests.gateway.fuzz -max_total_time=600 CORPUS_FOLDER

Add an input that fails to fuzz_corpus.txt, which test_fuzz.py replays.
"""

import contextlib
import sys
import time

SECRET = b"0123456789abcdef" * 2


class ByteReader:
    def __init__(self, data):
        self.data, self.at = data, 0

    def take(self, count):
        self.at += count
        return self.data[self.at - count : self.at]

    def number(self, below=256):
        return (self.take(1) or b"\0")[0] % below

    def choice(self, items):
        return items[self.number(len(items))]

    def value(self, depth=0):
        match self.number(8 if depth < 12 else 6):
            case 0:
                return self.choice([None, True, -1, 2**53, 2**64 - 1, 1e308, float("nan")])
            case 1 | 2:
                return self.number(4)
            case 3:
                return self.choice(["name", "token", "resume", "options", "inspect", "sub", "exp"])
            case 4:
                return self.take(self.number(16)).decode(errors="replace")
            case 5:
                return self.take(self.choice([0, 1, 16]))
            case 6:
                return [self.value(depth + 1) for _ in range(self.number(5))]
        return {str(self.value(12)): self.value(depth + 1) for _ in range(self.number(4))}


def message(source, link):
    import jwt
    import msgpack

    link.count += (kind := source.number(12)) in (4, 5, 8)
    match kind:
        case 0:
            return source.take(source.number()) * source.choice([1, 9000])
        case 1:
            fields = [source.number(14), *(source.value() for _ in range(source.number(6)))]
        case 2:
            claims = {
                "sub": "ann",
                "exp": 2**40,
                source.choice(["sub", "exp", "nbf", "aud", "x"]): 0,
            }
            claims["scope"] = "worldshard:admin"
            claims["exp"] = source.choice([2**40, 10**400, "9" * 12, int(time.time()) - 5])
            claims[source.choice([*claims, "iat", "jti"])] = source.value()
            body = repr(claims).replace("'", '"').replace("None", "null").replace("nan", "NaN")
            token = jwt.api_jws.encode(body.replace("True", "true").encode(), SECRET)
            fields = [3, 1, {"token": token, "inspect": bool(source.number(2))}]
        case 3:
            greetings = (
                {"name": "ab"[source.number(2)]},
                {"resume": [1, bytes(16)]},
                {"inspect": True},
                {"name": "".join(source.choice("a \n\u200c\u3164\ufe0f") for _ in range(2))},
            )
            key = source.choice(["options", "unknown"])
            fields = [
                3,
                1,
                source.choice(greetings) | {key: source.choice([{"a": source.value()}, None])},
            ]
        case 4 | 8:
            fields = [kind, link.count, *[source.number()] * (kind // 2)]
        case 5:
            fields = [5, link.count, "do", {"a": source.value()}]
        case 7:
            fields = [7]
        case 11:
            area = [source.choice(["main", source.value()]), None, 0, 0, 0, source.value(), 9]
            fields = [20 + source.number(3), source.choice([area, source.value(), 1, "ann"])]
        case _:
            fields = [kind, source.number()]
    return msgpack.packb(fields)


def answer(source, script):
    """What the store, a region or the coordinator might say, late, repeated or out of order."""
    from shard.messages import map_changes, operation, players, survey
    from shard.region_map import RegionMap

    logins = [
        sent.message for sent in script.sent if isinstance(sent.message, players.LoginRequest)
    ]
    nonce = source.choice(logins).nonce if logins else b""
    entity, ticket, region = source.number(2), source.number(3), source.number(2)
    ending, tick = source.choice(list(players.Ending)), source.number(12)
    if source.number(2):
        previous = source.choice(
            [players.SNAPSHOT, tick - 1, tick - 2 if tick > 1 else players.SNAPSHOT]
        )
        head = {"entity": entity, "ticket": ticket, "applied": source.number(4), "region": region}
        return script.frame(tick, previous, **head)
    answers = [
        players.LoggedIn(nonce, entity, source.number(3), ticket, region),
        players.LoginDenied(nonce, ending),
        players.Occupied(nonce, entity, region),
        players.Verdict(nonce, source.choice([None, "no\n"])),
        players.Located(
            [players.PlayerLocation(entity, ticket, *source.choice([(1, None), (None, ending)]))]
        ),
        players.Frames(tick, b"", b"", [players.Dismissal(entity, ticket, ending)]),
        map_changes.CurrentMap(RegionMap.even(10, 10, 2)),
        survey.Surveyed(b"\x91\x0c"),
        operation.Evacuate(["ws://a", "ws://b"][: source.number(3)]),
    ]
    return script.from_region(source.choice(answers), region)


def enter(source, script, link):
    """A whole login in one step, since chance alone seldom gets as far as play."""
    from shard.messages import players

    script.say(link, 3, 1, source.choice([{"name": "a"}, {"resume": [1, bytes(16)]}]))
    entity, ticket = source.number(2), source.number(3)
    for login in script.take(players.LoginRequest)[-1:]:
        script.from_store(
            players.LoggedIn(login.message.nonce, entity, source.number(3), ticket, 0)
        )
        script.frame(1, players.SNAPSHOT, entity=entity, ticket=ticket)


def parse_as_http(data):
    """As a whole request, a target and a header. The only error allowed is a rejection."""
    from gateway.server import http

    for form in b"%b", b"GET /%b HTTP/1.1", b"GET / HTTP/1.1\r\nA:%b":
        head = (form % data).partition(b"\r\n\r\n")[0] + b"\r\n\r\n"
        with contextlib.suppress(http.Rejection):
            request = http.parse_request(head)
            assert request.method in ("GET", "HEAD")
            assert request.path.startswith("/")
            assert not set("\0\r\n") & set("".join(request.headers.values()))
            http.websocket_key(request)


def run(data):
    from gateway.sessions import Policy
    from gateway.sessions.tokens import TokenRules
    from tests.gateway.script import Script

    parse_as_http(data)
    source, script = (
        ByteReader(data),
        Script(Policy(tokens=TokenRules(SECRET), messages_per_second=20)),
    )
    sessions, links, dropped = script.sessions, [], set()
    while source.at < len(data):
        step = (byte := source.number()) % 10
        if step == 0 or byte >= 240 or not links:
            links.append(script.open())
            links[-1].count = 0
        link = source.choice(links[-3:])
        if byte >= 240:
            enter(source, script, link)
        elif step <= 4:
            sent = message(source, link)
            for _ in range(source.choice([1] * 15 + [400])):
                sessions.read(link, sent, script.now)
        elif step <= 7:
            answer(source, script)
        elif step == 8:
            script.wait(source.choice([0.01, 0.3, 6, 31]))
        else:
            event = source.choice([sessions.pause, sessions.drained, sessions.closed])
            event(link, script.now)
            dropped |= {link} if event == sessions.closed else set()
        live = [link for link in links if not link.is_closed and link not in dropped]
        assert sessions.stats.connections == len(live)
        assert sessions.stats.clients == sum(bool(link.ticks) for link in live)
    sessions.shut_down(script.now)
    script.wait(60)
    assert (sessions.stats.connections, sessions.stats.clients) == (0, 0)
    assert sessions.advance(script.now) == float("inf")
    for link in links:
        assert link.goodbye or link in dropped
        assert link.ticks == sorted(set(link.ticks))
        played = [message for message in link.messages if message[0] in (0, 1)]
        assert [message[0] for message in played[1:]] == [0] * len(played[1:])
        assert not played or (played[0][0] == 1 and played[1][3] is True)
        tags = [message[0] for message in link.messages]
        assert 13 not in tags or 0 in tags[: tags.index(13)]
    return links


if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["gateway", "h11", "jwt", "tests"]):
        import gateway.server  # noqa: F401
        import tests.gateway.fuzz
        import tests.gateway.script
    atheris.Setup(sys.argv, tests.gateway.fuzz.run)
    atheris.Fuzz()
