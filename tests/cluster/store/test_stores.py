"""Opening, fencing, refusing, migrating, backing up and restoring, on both kinds of store."""

import sqlite3
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import psycopg
import pytest

from cluster.store import format, limits, open_store, stored_entities
from cluster.store.backup import back_up, restore
from cluster.store.databases import database_at
from cluster.store.errors import LeaseLost, Outage, StoreError
from shard.messages.players import LoginRequest
from shard.messages.storage import Commit, Record
from shard.settings import WorldSettings
from tests.cluster.store.records import check_store, contents, letter, record

SETTINGS = WorldSettings()


def played(location, settings=SETTINGS, run=""):
    store = open_store(location, settings, 2, 5000.0, run)
    store.open_region(0, b"nonce", 5000.0)
    store.login(LoginRequest(b"n", b"s", "guest:a\0b"), 5000.0)
    records = [record(1, 0, b"precious"), record(2, 1)]
    groups = {1: ("party",), 2: ("party",)}
    store.commit(0, Commit(1, 200, records=records, sent=[letter(2, 1)], groups=groups), 5010.0)
    return store


@contextmanager
def database(location):
    if isinstance(location, Path):
        db = sqlite3.connect(location, isolation_level=None)
    else:
        db = psycopg.connect(location, autocommit=True, options="-c search_path=worldshard_demo")
    with closing(db):
        yield db


def stored(location):
    with database_at(location, SETTINGS).snapshot() as rows:
        return {table: list(rows(table)) for table in format.TABLES}


@pytest.fixture
def location(store_location):
    played(store_location).close()
    return store_location


def test_world_time_goes_on_at_another_tick_rate_and_never_runs_back(location):
    settings = replace(SETTINGS, tick_rate=7)
    open_store(location, settings, 9, 90_000.0, "second").close()
    for now, world_time in [(90_001.0, 11 + 1 / 7), (80_000.0, 10)]:
        with closing(open_store(location, settings, 9, now, "second")) as store:
            opened = store.open_region(0, b"next", now)
        assert (opened.last_tick, opened.world_time) == (70, pytest.approx(world_time))


def test_a_store_process_that_was_replaced_changes_nothing(store_location):
    with (
        closing(played(store_location, run="run")) as old,
        closing(open_store(store_location, SETTINGS, 2, 5010.0, "run")) as new,
    ):
        before = contents(new)
        for _ in range(2):  # the first may only find its connection ended
            with pytest.raises(StoreError) as refusal:
                old.commit(0, Commit(1, 201, destroyed=[1]), 5010.0)
        assert refusal.type is LeaseLost
        assert contents(new) == before


@pytest.mark.parametrize(
    ("statement", "settings", "says"),
    [
        (None, {}, "format 99 .* upgrade worldshard"),
        ("ALTER TABLE mail RENAME TO post", {}, "the table mail is missing"),
        ("DELETE FROM regions WHERE id = 1", {}, "damaged"),
        ("SELECT 1", {"width": 10.0}, "2000 by 2000"),
    ],
)
def test_a_newer_damaged_or_other_world_is_refused_untouched(location, statement, settings, says):
    newer = "PRAGMA user_version" if isinstance(location, Path) else "UPDATE format SET version"
    state = "SELECT * FROM world, lease"
    with database(location) as db:
        db.execute(statement or f"{newer} = 99")
        before = db.execute(state).fetchall()
        for attempt in (check_store, lambda *given: open_store(*given, 2, 0.0, "run")):
            with pytest.raises(StoreError, match=says):
                attempt(location, replace(SETTINGS, **settings))
        assert db.execute(state).fetchall() == before


def test_a_publication_of_all_tables_holds_up_no_write(postgres_server, postgres_url):
    with database(postgres_server.admin_url) as db:
        db.execute("CREATE PUBLICATION everything FOR ALL TABLES")
        try:
            played(postgres_url).close()
            with closing(open_store(postgres_url, SETTINGS, 2, 0.0)) as store:
                assert store.commit(0, Commit(1, 201, destroyed=[1]), 0.0).tick == 201
        finally:
            db.execute("DROP PUBLICATION everything")


def test_a_restored_backlog_stays_in_order_through_a_handoff(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAIL_PER_COMMIT", 5)
    first, second = tmp_path / "first.db", tmp_path / "second.db"
    with closing(played(first)) as store:
        store.commit(0, Commit(1, 201, sent=[letter(1, 1, str(n)) for n in range(8)]), 0.0)
        back_up(first, SETTINGS, tmp_path / "backup", False)
    restore(second, SETTINGS, tmp_path / "backup", False)
    with closing(open_store(second, SETTINGS, 2, 0.0)) as store:
        store.commit(0, Commit(1, 202, records=[Record(1, 1, 1, 0, b"leg", b"state")]), 0.0)
        mail = store.commit(1, Commit(0, 202), 0.0).mail

    assert [each.handler for each in mail] == ["hello", "0", "1", "2", "3"]


def test_a_snapshot_is_one_cut_and_holds_no_commit_up(store_location):
    with closing(played(store_location)) as store:
        before = contents(store)
        with database_at(store_location, SETTINGS).snapshot() as rows:
            store.commit(0, Commit(1, 201, destroyed=[1]), 5011.0)
            assert {table: list(rows(table)) for table in before} == before != contents(store)


def test_a_backup_goes_from_one_kind_of_store_to_the_other_and_back(postgres_url, tmp_path):
    first, last = tmp_path / "first.db", tmp_path / "last.db"
    with closing(played(first)) as store:
        expected = contents(store)
        back_up(first, SETTINGS, tmp_path / "a", False)
    restore(postgres_url, SETTINGS, tmp_path / "a", False)
    back_up(postgres_url, SETTINGS, tmp_path / "b", False)
    restore(last, SETTINGS, tmp_path / "b", False)

    assert stored(postgres_url) == stored(last) == expected
    with closing(open_store(postgres_url, SETTINGS, 2, 0.0)) as store:
        mail = store.commit(0, Commit(1, 201, sent=[letter(2, 1, "later")]), 0.0).mail
    assert [m.handler for m in mail] == ["hello", "later"]


def test_nothing_is_overwritten_unasked_or_by_a_bad_file(location, tmp_path):
    good, bad = tmp_path / "good", tmp_path / "bad"
    back_up(location, SETTINGS, good, False)
    before, data = stored(location), good.read_bytes()
    with pytest.raises(StoreError, match="--overwrite"):
        back_up(location, SETTINGS, good, False)
    with pytest.raises(StoreError, match="--replace"):
        restore(location, SETTINGS, good, False)
    for damage in (b"", b"text" * 99, data[:20_000], data.replace(b"precious", b"precioux")):
        bad.write_bytes(damage)
        with pytest.raises(StoreError, match=r"damaged|empty"):
            restore(location, SETTINGS, bad, True)

    assert (stored(location), good.read_bytes()) == (before, data)


def test_a_backup_that_fails_leaves_the_older_one_and_no_other_file(tmp_path, monkeypatch):
    def fail(db):
        raise sqlite3.OperationalError("database or disk is full")

    played(tmp_path / "state" / "world.db").close()
    (tmp_path / "copy").write_text("older")
    monkeypatch.setattr("cluster.store.backup._digest", fail)
    with pytest.raises(StoreError, match="disk is full"):
        back_up(tmp_path / "state" / "world.db", SETTINGS, tmp_path / "copy", True)

    assert sorted(path.name for path in tmp_path.iterdir()) == ["copy", "state"]
    assert (tmp_path / "copy").read_text() == "older"


def test_a_restore_replaces_a_file_that_is_damaged(tmp_path):
    path = tmp_path / "world.db"
    played(path).close()
    expected = stored(path)
    back_up(path, SETTINGS, tmp_path / "copy", False)
    path.write_bytes(path.read_bytes()[:5000])
    restore(path, SETTINGS, tmp_path / "copy", True)

    assert stored(path) == expected


def test_a_store_that_should_hold_the_world_and_does_not_makes_no_new_one(store_location):
    with pytest.raises(Outage, match="no longer holds"):
        open_store(store_location, WorldSettings(), 0, 0.0, "run")
    assert stored_entities(store_location, WorldSettings()) is None
