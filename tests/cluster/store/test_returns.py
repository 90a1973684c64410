"""Why each store returns mail, and what it says of mail that it cannot return."""

import logging

import pytest

from cluster.cli.status import remarks
from cluster.store import limits, open_store, stored_mail
from cluster.store.logic.store import StoreRequest
from shard.messages.players import LoginRequest
from shard.messages.storage import Commit, DeliveryFailure, Mail, Purpose
from shard.settings import WorldSettings
from tests.cluster.store.records import letter, record


@pytest.fixture
def store(store_location, monkeypatch):
    """One region, with the entities 11 and 12, and the player 1 named ann."""
    monkeypatch.setattr(limits, "OFFLINE_INBOX", 1)
    store = open_store(store_location, WorldSettings(), 1, now=0.0)
    assert store.login(LoginRequest(b"n", b"s", "guest:ann"), 0.0).entity == 1
    records = [record(entity, 0) for entity in (1, 11, 12)]
    store.commit(0, Commit(0, 1, [1], records, groups={1: ("owls",), 12: ("owls",)}), 0.0)
    yield store
    store.close()


def request(sender, target, text):
    return Mail(sender, target, text, b"", Purpose.REQUEST)


def event(group):
    return Mail(11, 0, "", b"", Purpose.EVENT, name=group)


def test_each_return_has_its_reason(store, store_location):
    store.commit(0, Commit(0, 2, sent=[request(11, 1, "left"), letter(11, 12, "died")]), 0.0)
    sent = [
        Mail(11, 0, "mistyped", b"", name=":nan"),
        letter(11, 99, "unknown"),
        request(11, 1, "away"),
        letter(11, 1, "waits"),
        letter(11, 1, "one too many"),
        letter(11, 1, "refused").turned_back("not\ntoday\0"),
    ]
    commit = Commit(0, 3, records=[record(1, None, session=1)], destroyed=[12], sent=sent)
    reasons = {mail.handler: mail.reason for mail in store.commit(0, commit, 0.0).mail}

    assert reasons == {
        "left": DeliveryFailure.LOGGED_OUT,
        "died": DeliveryFailure.GONE,
        "mistyped": DeliveryFailure.NO_SUCH_NAME,
        "unknown": DeliveryFailure.GONE,
        "away": DeliveryFailure.LOGGED_OUT,
        "one too many": DeliveryFailure.INBOX_FULL,
        "refused": "not\ntoday\0",
    }
    stored = stored_mail(store_location, WorldSettings())
    assert {mail.handler: mail.reason for mail in stored} == reasons | {"waits": None}


def test_what_cannot_be_returned_is_logged_and_counted(store, caplog):
    caplog.set_level(logging.INFO)
    from_the_game = [Mail(0, 0, "gift", b"", name=":no\nbody")] * 50
    sent = [*from_the_game, letter(98, 99), event("owls"), event("olws")]
    store.commit(0, Commit(0, 2, sent=sent), 0.0)
    store.commit(0, Commit(0, 3, records=[record(1, None, session=1)], destroyed=[12]), 0.0)

    assert (store.dropped.messages, store.dropped.events) == (51, 3)
    assert len(caplog.messages) == 5
    for says in [
        r"'gift' from the game to 'no\nbody': 'no player has that name",
        "'hello' from entity 98 to entity 99: 'its target is gone",
        "to 'olws': 'no member",
        "to 'owls' (entity 1): 'its target is logged out",
        "to 'owls' (entity 12): 'its target is gone",
    ]:
        assert says in caplog.text


def test_a_commit_that_is_refused_drops_nothing(store, caplog):
    good = Commit(0, 2, sent=[letter(98, 99)])
    bad = Commit(0, 3, sent=[letter(0, 97)], adopted=[96])
    store.serve([StoreRequest(0, good), StoreRequest(0, bad)], 0.0)

    assert (store.dropped.messages, len(caplog.messages)) == (1, 1)


def test_status_adds_up_the_store_and_the_regions():
    quiet = dict.fromkeys(["changing", "shortage", "crowded_region"])
    status = quiet | {
        "regions": [{"state": "running", "dropped_messages": 1200}, {"state": "starting"}],
        "store": {"state": "running", "trouble": None, "dropped_messages": 34, "dropped_events": 0},
        **{name: [] for name in ("gateways", "refused_nodes", "set_aside")},
    }
    [remark] = remarks(status)
    assert "messages dropped: 1,234" in remark
