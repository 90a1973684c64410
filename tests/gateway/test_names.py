"""One rule for names, at the gateway, in the game and in the JavaScript client."""

from contextlib import closing

import pytest

from gateway.sessions import Policy
from shard.player_names import name_fault
from tests.gateway.javascript.node import Node
from tests.gateway.script import Script
from tests.gateway.test_tokens import RULES, token
from worldshard import Named

GOOD = ["山田\u3000太郎", "می\u200cروم", "\U0001fae9", "\u2764\ufe0f", "\U0001f600" * 64]
BAD = ["", "\u3164", "a\nb", "ann ", "\u3000a", "\u200d", "\ufe0f", "a\u202eb", "a" * 257]


@pytest.mark.parametrize("name", GOOD + BAD, ids=lambda name: ascii(name)[:30])
def test_guests_and_tokens_meet_the_same_rule(name):
    script = Script(Policy(tokens=RULES))
    for greeting in ({"name": name}, {"token": token(sub=name)}):
        script.say(link := script.open(), 3, 1, greeting)
        assert link.goodbye == (None if name in GOOD else "bad_name")


@pytest.mark.parametrize("name", [*GOOD, "a" * 256, "\ufb2c" * 85], ids=len)
def test_a_game_can_address_every_name_that_can_log_in(name):
    Script(Policy(tokens=RULES)).hello(token=token(sub=name))
    assert Named("", Named("", name).name) == Named("", name)


def test_javascript_and_python_do_not_drift_apart():
    points = [*range(0x3200), 0xD800, *range(0xFDF0, 0x10010), 0xE0000, 0xE0FFF, 0xE1000]
    names = [form.format(chr(c)) for c in points for form in ("{}a", "a{}")] + GOOD + BAD
    code = """
        const signal = AbortSignal.abort(), WebSocket = class {};
        const fault = (name) => connect("ws://a.test", { name, signal, WebSocket }).catch(
          (error) => error instanceof RangeError ? error.message.slice("a name ".length) : null);
        return Promise.all(names.map(fault));
    """
    with closing(Node()) as node:
        assert node.run(code, names=names) == [name_fault(name, 64) for name in names]
