"""A database that is full, down, silent or held by another process."""

import socket
import sqlite3
import threading
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from cluster.cli.status import remarks
from cluster.store import open_store
from cluster.store.batching import BatchingStoreService
from cluster.store.errors import Outage, StoreError
from cluster.store.postgres import connection, lease, writer
from shard.machine import region_address
from shard.messages.storage import Commit, Committed
from shard.settings import WorldSettings
from tests.cluster.store.records import await_release, check_store, contents, record
from tests.postgres import PASSWORD

SETTINGS = WorldSettings()


def commit(tick, state=b"state"):
    return Commit(0, tick, records=[record(tick, 0, state)])


class Driven:
    def __init__(self, store):
        self._woken = threading.Event()
        self.service = BatchingStoreService(lambda: store, self._woken.set)
        self.answers = []

    def until(self, condition, repeating=None):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            if repeating:
                self.service.receive(region_address(0), repeating, time.monotonic())
            self.service.advance(time.monotonic())
            self.answers += [message for _, message in self.service.take_outbox()]
            self._woken.wait(0.02)
            self._woken.clear()

    def close(self):
        self.service.close()


def test_a_full_disk_pauses_the_store_until_there_is_room(tmp_path):
    store = open_store(tmp_path / "world.db", SETTINGS, 1, 0.0)
    before, large = contents(store), commit(1, bytes(100_000))
    store.connection.db.execute("PRAGMA max_page_count = 1")
    with closing(Driven(store)) as driven:
        driven.until(lambda: driven.service.trouble, large)
        assert "disk is full" in driven.service.trouble
        assert (driven.answers, contents(store)) == ([], before)

        store.connection.db.execute("PRAGMA max_page_count = 1000")
        driven.until(lambda: driven.answers, large)
        assert (type(driven.answers[0]), driven.service.trouble) == (Committed, None)


class Finished(Executor):
    def submit(self, call, *arguments):
        future = Future()
        try:
            future.set_result(call(*arguments))
        except Outage as outage:
            future.set_exception(outage)
        return future


def serve_at(service, message, now, seconds):
    """Have the service find that its batch took `seconds`."""
    service.receive(region_address(0), message, now)
    service.advance(now)
    service.advance(now + seconds)


def test_a_disk_that_is_full_off_and_on_is_logged_once(caplog):
    caplog.set_level("INFO")
    with closing(open_store(None, SETTINGS, 1, 0.0)) as store:
        service = BatchingStoreService(lambda: store, lambda: None, Finished())
        for second in range(1, 20):
            pages = 1 if second < 10 and second % 2 else 10_000
            store.connection.db.execute(f"PRAGMA max_page_count = {pages}")
            serve_at(service, commit(second, bytes(100_000)), second, 0.001)

    assert ["disk is full" in line for line in caplog.messages] == [True, False]
    assert caplog.messages[1] == "the store works again for commits and logins"


@pytest.mark.parametrize(("seconds", "is_slow"), [([0.01] * 9 + [0.6], False), ([0.6] * 10, True)])
def test_status_says_that_the_store_is_slow_but_not_for_one_long_batch(seconds, is_slow):
    with closing(open_store(None, SETTINGS, 1, 0.0)) as store:
        service = BatchingStoreService(lambda: store, lambda: None, Finished())
        for tick, taken in enumerate(seconds, 1):
            serve_at(service, commit(tick), tick, taken)
    ticks = service.commit_seconds * SETTINGS.tick_rate
    status = dict.fromkeys(["changing", "shortage", "crowded_region"]) | {
        "store": {"state": "running", "trouble": None, "commit_ticks": ticks},
        **{name: [] for name in ("regions", "gateways", "refused_nodes", "set_aside")},
    }

    assert ["The store is slow" in remark for remark in remarks(status)] == [True] * is_slow


@pytest.mark.parametrize(
    ("paused", "says"), [(1, "The regions of store-1 (1, 2) are"), (0, "Logins through store-1")]
)
def test_status_says_what_waits_for_a_writer(paused, says):
    well = {"id": 0, "state": "running", "trouble": None}
    stuck = well | {"id": 1, "trouble": "no answer", "paused_commits": paused, "regions": [1, 2]}
    status = dict.fromkeys(["changing", "shortage", "crowded_region"]) | {
        "store": well,
        "writers": [well, stuck],
        **{name: [] for name in ("regions", "gateways", "refused_nodes", "set_aside")},
    }

    assert [remark.startswith(says) for remark in remarks(status)] == [True]


def test_too_old_a_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StoreError, match=r"needs SQLite 3\.37 or later"):
        open_store(tmp_path / "world.db", SETTINGS, 1, 0.0)


def test_the_store_goes_on_by_itself_after_the_server_crashes(
    postgres_url, postgres_server, caplog
):
    with closing(Driven(open_store(postgres_url, SETTINGS, 1, 0.0, "run"))) as driven:
        driven.until(lambda: driven.answers, commit(1))
        postgres_server.crash()
        try:
            driven.until(lambda: "cannot connect" in (driven.service.trouble or ""), commit(2))
        finally:
            postgres_server.start()
        driven.until(lambda: driven.answers[-1].tick == 2, commit(2))
        assert driven.service.trouble is None
    with closing(open_store(postgres_url, SETTINGS, 1, 0.0)) as store:
        assert len(contents(store)["entities"]) == 2
    assert PASSWORD not in caplog.text


def test_all_that_waits_shares_one_transaction(postgres_url):
    store = open_store(postgres_url, SETTINGS, 8, 0.0)
    with closing(Driven(store)) as driven:
        for region in [*range(8), 3]:
            driven.service.receive(region_address(region), Commit(0, 1), 0.0)
        driven.until(lambda: driven.answers)
        assert len(driven.answers) == 8
        assert store.connection.db.one("SELECT count(DISTINCT xmin::text) FROM regions") == (1,)


def test_a_silent_server_is_given_up_on_and_the_commit_counts_once(postgres_url, monkeypatch):
    monkeypatch.setitem(writer._SETTINGS, "lock_timeout", "0")
    with closing(open_store(postgres_url, SETTINGS, 1, 0.0)) as store:
        with psycopg.connect(postgres_url) as blocker, monkeypatch.context() as patch:
            blocker.execute("LOCK worldshard_demo.entities")
            patch.setattr(connection, "SILENCE_SECONDS", 0.1)
            with pytest.raises(Outage, match="no answer"):
                store.commit(0, commit(1), 0.0)
        assert isinstance(store.commit(0, commit(1), 0.0), Committed)
        assert len(contents(store)["entities"]) == 1


def test_a_process_that_stalls_inside_a_transaction_does_not_block_its_successor(postgres_url):
    with closing(open_store(postgres_url, SETTINGS, 1, 0.0, "run")) as old:
        old.connection.db.execute("BEGIN")
        old.connection.db.execute("UPDATE regions SET tick = 1; UPDATE lease SET batches = 0")
        with closing(open_store(postgres_url, SETTINGS, 1, 0.0, "run")) as new:
            new.commit(0, commit(2), 0.0)
            assert [row[0] for row in new.rows("entities")] == [2]


def test_another_run_is_refused_while_the_world_runs_and_final_once_it_has_died(
    postgres_url, monkeypatch
):
    with closing(open_store(postgres_url, SETTINGS, 1, 0.0, "first")) as first:
        with ThreadPoolExecutor() as pool:
            checked = pool.submit(await_release, postgres_url, SETTINGS)
            opened = pool.submit(open_store, postgres_url, SETTINGS, 1, 0.0, "second")
            while not (checked.done() and opened.done()):
                first.serve([], 0.0)
        for attempt in (checked, opened):
            assert "already running on" in str(attempt.exception())
        open_store(postgres_url, WorldSettings("Demo"), 1, 0.0, "another world").close()

        monkeypatch.setattr(lease, "LEASE_SECONDS", 0.1)
        open_store(postgres_url, SETTINGS, 1, 0.0, "second").close()
        with pytest.raises(StoreError, match="has since been started"):
            open_store(postgres_url, SETTINGS, 1, 0.0, "first")


def test_a_server_that_cannot_be_used_gets_one_line_without_the_password(
    postgres_url, postgres_server, monkeypatch
):
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for url, says in [
            (postgres_url.replace(PASSWORD, "hunter2"), "password authentication failed"),
            (f"{postgres_url}_not", "does not exist"),
            (postgres_url.replace(PASSWORD, "hunter2%zz"), "write % as %25"),
            (postgres_server.url_at(closed.getsockname()[1]) + "?password=hunter2", "refused"),
            (postgres_server.url_at(silent.getsockname()[1]), "no answer"),
        ]:
            if says == "no answer":
                monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.1)
            with pytest.raises(StoreError, match=says) as refusal:
                check_store(url, SETTINGS)
            assert "hunter2" not in str(refusal.value)
            assert "\n" not in str(refusal.value)


def test_the_password_may_come_from_the_environment_or_from_pgpass(
    postgres_url, monkeypatch, tmp_path
):
    url = postgres_url.replace(f":{PASSWORD}", "")
    with monkeypatch.context() as patch:
        patch.setenv("PGPASSWORD", PASSWORD)
        check_store(url, SETTINGS)
    (tmp_path / ".pgpass").touch(0o600)
    (tmp_path / ".pgpass").write_text(f"*:*:*:game:{PASSWORD}\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    check_store(url, SETTINGS)
