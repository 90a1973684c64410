import time

import jwt
import msgpack
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from gateway.sessions import Policy
from gateway.sessions.public_keys import parse_keys
from gateway.sessions.tokens import TokenRules
from shard.messages.players import LoggedIn, LoginRequest
from tests.gateway.script import FakeLink, Script

SECRET = b"s" * 32
RULES = TokenRules(SECRET, issuer="accounts", audience="isles")


def token(key=SECRET, algorithm="HS256", **changes):
    claims = {"sub": "ann", "exp": time.time() + 7200, "iss": "accounts", "aud": "isles"} | changes
    return jwt.encode({k: v for k, v in claims.items() if v is not None}, key, algorithm)


def pem(key):
    return key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def refusal(policy, greeting, local=True):
    """The reason, or None if the hello was taken."""
    script, link = Script(policy), FakeLink()
    script.sessions.open(link, script.now, local=local)
    script.say(link, 3, 1, greeting)
    if link.goodbye is None:
        return None
    assert (link.goodbye, script.take(LoginRequest)) == ("unauthorized", [])
    return link.messages[-1][2]


def test_a_token_has_an_account_that_no_guest_can_claim_and_its_claims_reach_the_game():
    script = Script(Policy(tokens=RULES))
    _, login = script.hello(token=token(level=7))
    others = [script.hello(name=name)[1].account for name in ("ann", login.account)]
    assert login.account not in others

    script.from_store(LoggedIn(login.nonce, 7, 1, 1, 0))
    [(_, attach)] = script.take_items("attaches")
    assert (attach.details.name, msgpack.unpackb(attach.details.claims)["level"]) == (
        "ann",
        7,
    )


@pytest.mark.parametrize(
    ("wrong", "says"),
    [
        (token(exp=time.time() - 100), "has expired"),
        (token(nbf=time.time() + 9000), "not valid yet"),
        (token(exp=None), "no exp claim"),
        (token(sub=None), "no sub claim"),
        (token(aud=None), "no aud claim"),
        (token(sub=7), "wrong type"),
        (token(aud="other"), "another audience"),
        (token(iss="other"), "another issuer"),
        (token(iss="count"), "another issuer"),
        (token(iss=""), "another issuer"),
        (token(iss="accounts.example"), "another issuer"),
        (token(iss=None), "no iss claim"),
        (token(aud="isle"), "another audience"),
        (token(b"t" * 32), "not signed with"),
        (token(None, "none"), "not signed with"),
        ("junk", "malformed"),
    ],
    ids=lambda value: value[:20] if " " in value else "",
)
def test_a_bad_token_is_refused_with_the_reason_and_is_not_repeated(wrong, says):
    reason = refusal(Policy(tokens=RULES), {"token": wrong})
    assert says in reason
    assert wrong[-10:] not in reason


def test_any_of_several_public_keys_will_do_and_no_other():
    keys = {
        "RS256": rsa.generate_private_key(65537, 2048),
        "ES256": ec.generate_private_key(ec.SECP256R1()),
        "EdDSA": ed25519.Ed25519PrivateKey.generate(),
    }
    parsed = parse_keys(b"".join(map(pem, keys.values())))
    policy = Policy(tokens=TokenRules(b"", parsed, "accounts", "isles"))
    for algorithm, key in keys.items():
        assert refusal(policy, {"token": token(key, algorithm)}) is None
    for forged in (token(ed25519.Ed25519PrivateKey.generate(), "EdDSA"), token()):
        assert "not signed with" in refusal(policy, {"token": forged})


@pytest.mark.parametrize(
    ("guests", "local", "admitted"),
    [(None, True, True), (None, False, False), (True, False, True), (False, True, False)],
)
def test_guests_are_open_by_default_on_local_links_only(guests, local, admitted):
    assert (refusal(Policy(guests, RULES), {"name": "ann"}, local) is None) == admitted


def test_the_inspector_needs_an_admin_unless_the_link_is_local():
    policy, inspect = Policy(True, RULES), {"inspect": True}
    assert refusal(policy, inspect) is None
    assert "worldshard:admin" in refusal(policy, inspect, local=False)
    assert "worldshard:admin" in refusal(policy, inspect | {"token": token()}, local=False)
    admin = token(scope="openid worldshard:admin")
    assert refusal(policy, inspect | {"token": admin}, local=False) is None


def test_a_secret_is_not_in_a_repr():
    assert "sss" not in repr(Policy(tokens=RULES))


def test_an_inspector_does_not_outlive_its_token():
    script = Script(Policy(tokens=RULES))
    link = script.open()
    admins = token(scope="worldshard:admin", exp=time.time() + 600)
    script.say(link, 3, 1, {"inspect": True, "token": admins})
    script.wait(300)
    assert not link.is_closed
    script.wait(301)
    assert link.goodbye == "unauthorized"
