#!/usr/bin/env python
"""Reads any bytes as a script for a gateway's clients, store and regions, and checks the gateway.

    pip install atheris
    python -m tests.gateway.fuzz -max_total_time=600 CORPUS_FOLDER

Add an input that fails to fuzz_corpus.txt, which test_fuzz.py replays.
"""

import sys
import time

SECRET = b"0123456789abcdef" * 2


class Tape:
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


def message(tape, line):
    import jwt
    import msgpack

    line.count += (kind := tape.number(12)) in (4, 5, 8)
    match kind:
        case 0:
            return tape.take(tape.number()) * tape.choice([1, 9000])
        case 1:
            fields = [tape.number(14), *(tape.value() for _ in range(tape.number(6)))]
        case 2:
            claims = {"sub": "ann", "exp": 2**40, tape.choice(["sub", "exp", "nbf", "aud", "x"]): 0}
            claims["scope"] = "worldshard:admin"
            claims["exp"] = tape.choice([2**40, 10**400, "9" * 12, int(time.time()) - 5])
            claims[tape.choice([*claims, "iat", "jti"])] = tape.value()
            body = repr(claims).replace("'", '"').replace("None", "null").replace("nan", "NaN")
            token = jwt.api_jws.encode(body.replace("True", "true").encode(), SECRET)
            fields = [3, 1, {"token": token, "inspect": bool(tape.number(2))}]
        case 3:
            greetings = (
                {"name": "ab"[tape.number(2)]},
                {"resume": [1, bytes(16)]},
                {"inspect": True},
                {"name": "".join(tape.choice("a \n\u200c\u3164\ufe0f") for _ in range(2))},
            )
            key = tape.choice(["options", "unknown"])
            fields = [
                3,
                1,
                tape.choice(greetings) | {key: tape.choice([{"a": tape.value()}, None])},
            ]
        case 4 | 8:
            fields = [kind, line.count, *[tape.number()] * (kind // 2)]
        case 5:
            fields = [5, line.count, "do", {"a": tape.value()}]
        case 7:
            fields = [7]
        case _:
            fields = [kind, tape.number()]
    return msgpack.packb(fields)


def answer(tape, script):
    """What the store, a region or the coordinator might say, late, repeated or out of order."""
    from shard.messages import layout, operation, play, survey
    from shard.region_map import RegionMap

    logins = [sent.message for sent in script.sent if isinstance(sent.message, play.LoginRequest)]
    nonce = tape.choice(logins).nonce if logins else b""
    entity, ticket, region = tape.number(2), tape.number(3), tape.number(2)
    ending, tick = tape.choice(list(play.Ending)), tape.number(12)
    if tape.number(2):
        previous = tape.choice([play.SNAPSHOT, tick - 1, tick - 2 if tick > 1 else play.SNAPSHOT])
        head = {"entity": entity, "ticket": ticket, "applied": tape.number(4), "region": region}
        return script.frame(tick, previous, **head)
    answers = [
        play.LoggedIn(nonce, entity, tape.number(3), ticket, region),
        play.LoginDenied(nonce, ending),
        play.Occupied(nonce, entity, region),
        play.Verdict(nonce, tape.choice([None, "no\n"])),
        play.Located([play.Whereabouts(entity, ticket, *tape.choice([(1, None), (None, ending)]))]),
        play.Frames(tick, b"", b"", [play.Dismissal(entity, ticket, ending)]),
        layout.CurrentMap(RegionMap.even(10, 10, 2)),
        survey.Surveyed(b"\x91\x0c"),
        operation.Evacuate(["ws://a", "ws://b"][: tape.number(3)]),
    ]
    return script.from_region(tape.choice(answers), region)


def enter(tape, script, line):
    """A whole login in one step, since chance alone seldom gets as far as play."""
    from shard.messages import play

    script.say(line, 3, 1, tape.choice([{"name": "a"}, {"resume": [1, bytes(16)]}]))
    entity, ticket = tape.number(2), tape.number(3)
    for login in script.take(play.LoginRequest)[-1:]:
        script.from_store(play.LoggedIn(login.message.nonce, entity, tape.number(3), ticket, 0))
        script.frame(1, play.SNAPSHOT, entity=entity, ticket=ticket)


def run(data):
    from gateway.sessions import Policy
    from gateway.sessions.tokens import TokenRules
    from tests.gateway.script import Script

    tape, script = Tape(data), Script(Policy(tokens=TokenRules(SECRET), messages_per_second=20))
    sessions, lines, dropped = script.sessions, [], set()
    while tape.at < len(data):
        step = (byte := tape.number()) % 10
        if step == 0 or byte >= 240 or not lines:
            lines.append(script.open())
            lines[-1].count = 0
        line = tape.choice(lines[-3:])
        if byte >= 240:
            enter(tape, script, line)
        elif step <= 4:
            sent = message(tape, line)
            for _ in range(tape.choice([1] * 15 + [400])):
                sessions.read(line, sent, script.now)
        elif step <= 7:
            answer(tape, script)
        elif step == 8:
            script.wait(tape.choice([0.01, 0.3, 6, 31]))
        else:
            event = tape.choice([sessions.pause, sessions.drained, sessions.closed])
            event(line, script.now)
            dropped |= {line} if event == sessions.closed else set()
        live = [line for line in lines if not line.is_closed and line not in dropped]
        assert sessions.stats.connections == len(live)
        assert sessions.stats.clients == sum(bool(line.ticks) for line in live)
    sessions.shut_down(script.now)
    script.wait(60)
    assert (sessions.stats.connections, sessions.stats.clients) == (0, 0)
    assert sessions.advance(script.now) == float("inf")
    for line in lines:
        assert line.goodbye or line in dropped
        assert line.ticks == sorted(set(line.ticks))
        played = [message for message in line.messages if message[0] in (0, 1)]
        assert [message[0] for message in played[1:]] == [0] * len(played[1:])
        assert not played or (played[0][0] == 1 and played[1][3] is True)
        tags = [message[0] for message in line.messages]
        assert 13 not in tags or 0 in tags[: tags.index(13)]
    return lines


if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["gateway", "jwt", "tests"]):
        import tests.gateway.fuzz
        import tests.gateway.script
    atheris.Setup(sys.argv, tests.gateway.fuzz.run)
    atheris.Fuzz()
