"""A commit that names something which the database does not have fences every region."""

import pytest
from msgspec.structs import replace

from cluster.store import limits, open_store
from cluster.store.logic.store import StoreRequest
from shard.messages.map_changes import AskMap, SetMap
from shard.messages.players import Claim, Ending, LoginRequest
from shard.messages.storage import Acknowledged, Commit, Committed, Fenced, generation_of
from shard.region_map import Cut
from shard.settings import WorldSettings
from tests.cluster.store.records import contents, letter, locate, record

GIVEN_OUT = 1 + 2 * limits.ID_BLOCK


@pytest.fixture
def store(store_location):
    """Two regions at epoch 1 and tick 5, with entity 1 in region 0 and entity 2 in region 1."""
    store = open_store(store_location, WorldSettings(), 2, now=0.0)
    for region in (0, 1):
        store.open_region(region, b"first", 0.0)
        store.commit(region, commit(5, last=0, records=[record(region + 1, region)]), 0.0)
    yield store
    store.close()


def commit(tick=9, *, last=5, epoch=1, nonce=b"first", ids_end=0, **changes):
    return Commit(epoch, tick, acknowledged=Acknowledged(nonce, last, ids_end), **changes)


def generation(store):
    [answer] = store.serve([StoreRequest(0, AskMap())], 0.0)
    return answer.generation


EVIDENCE = {
    "a commit": (0, commit(last=6)),
    "an epoch": (0, commit(epoch=2)),
    "an epoch that was given again": (0, commit(nonce=b"another")),
    "a commit of a process that has been replaced": (0, commit(epoch=0, last=6)),
    "ids": (0, commit(ids_end=GIVEN_OUT + 1)),
    "a map": (0, commit(map_version=2, records=[record(1, 7)])),
    "a region": (7, commit(map_version=2)),
    "a neighbour's commit": (0, commit(saw_loss=True)),
}


@pytest.mark.parametrize("lost", EVIDENCE)
def test_any_loss_fences_every_region_once(store, caplog, lost):
    witness, entities = StoreRequest(*EVIDENCE[lost]), contents(store)["entities"]
    witness = witness._replace(message=replace(witness.message, destroyed=[1]))
    answers = store.serve([witness, StoreRequest(1, commit(destroyed=[2]))], 0.0)

    assert all("lost commits" in answer.reason for answer in answers)
    assert contents(store)["entities"] == entities

    opened = store.open_region(0, b"first", 0.0)
    assert generation_of(opened.epoch) == 1
    assert opened.ids[0] > 1000 * limits.ID_BLOCK
    assert isinstance(store.serve([witness], 0.0)[0], Fenced)
    assert isinstance(store.commit(0, commit(epoch=opened.epoch), 0.0), Committed)
    assert (generation(store), caplog.text.count("has lost commits")) == (1, 1)


def test_repeats_late_copies_and_replaced_processes_are_no_loss(store):
    first, second = commit(6, ids_end=GIVEN_OUT), commit(9, last=6)
    answers = store.serve([StoreRequest(0, each) for each in (first, first, second, first)], 0.0)
    assert all(isinstance(answer, Committed) for answer in answers)

    store.open_region(0, b"second", 0.0)
    assert "taken region 0 over" in store.commit(0, commit(10, last=9), 0.0).reason
    assert "retired" in store.commit(7, commit(), 0.0).reason
    assert generation(store) == 0


def test_a_generation_that_was_itself_lost_is_not_used_again(store):
    store.commit(0, commit(epoch=10**9 + 1), 0.0)

    assert generation(store) == 2
    assert store.open_region(0, b"second", 0.0).ids[0] > 2 * limits.IDS_PER_GENERATION


def test_a_region_that_is_added_later_is_of_the_same_generation(store):
    store.commit(0, commit(last=6), 0.0)
    for region in (0, 1):
        epoch = store.open_region(region, b"first", 0.0).epoch
        store.commit(region, commit(epoch=epoch, settled=True), 0.0)
    grown = replace(store.regions, version=2, root=Cut(0, 1.0, 2, store.regions.root))
    store.serve([StoreRequest(0, SetMap(grown))], 0.0)

    assert store.open_region(2, b"first", 0.0).epoch == epoch


def test_world_time_does_not_go_back_with_the_store(store):
    store.commit(0, commit(2000, last=1999), 0.0)

    assert store.open_region(0, b"second", 0.0).world_time == pytest.approx(100, abs=0.1)


def test_mail_that_the_store_does_not_have_cannot_be_consumed(store):
    [mail] = store.commit(1, commit(sent=[letter(2, 2)]), 0.0).mail
    stored = contents(store)

    for number in (mail.number, mail.number + 1):
        paid = commit(consumed=[number], records=[record(1, 0, b"paid")])
        assert isinstance(store.commit(0, paid, 0.0), Fenced)
    assert contents(store) == stored


def test_a_lost_ticket_expires_and_is_not_given_again(store):
    first = store.login(LoginRequest(b"n1", b"s1", "ann"), 1.0)
    lost = store.login(LoginRequest(b"n2", b"s2", "ann"), 2.0)
    store.connection.db.execute(
        f"UPDATE accounts SET session = {first.session}, ticket = {first.ticket}"
    )

    assert locate(store, Claim(lost.entity, lost.session, lost.ticket)).ending is Ending.EXPIRED
    assert store.login(LoginRequest(b"n3", b"s3", "ann"), 3.0).session > lost.ticket
