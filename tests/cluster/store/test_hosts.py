"""A URL with several hosts, of which some are standbys or silent."""

import socket
import sqlite3
from contextlib import ExitStack, closing

import pytest

from cluster.cli.backup import back_up_world, restore_world
from cluster.config import find_world
from cluster.errors import UserError
from cluster.launch.preflight import check_world
from cluster.store import open_store
from cluster.store.errors import Outage, StoreError
from cluster.store.location import PostgresUrl
from cluster.store.postgres import connection
from shard.messages.storage import Commit, Committed
from shard.settings import WorldSettings
from tests.cluster.store.records import await_release, check_store, record
from tests.postgres import PASSWORD, new_server

SETTINGS = WorldSettings()


@pytest.fixture(scope="module")
def ports(postgres_server):
    """The primary has 100 entities, and the standby only the first."""
    postgres_server.clear()
    with ExitStack() as stack:
        with closing(open_store(postgres_server.url, SETTINGS, 1, 0.0)) as store:
            store.commit(0, Commit(0, 1, records=[record(1, 0)]), 0.0)
            standby = stack.enter_context(postgres_server.standby())
            standby.stop_following()
            store.commit(0, Commit(0, 2, records=[record(n, 0) for n in range(2, 101)]), 0.0)
        down = stack.enter_context(socket.socket())
        down.bind(("127.0.0.1", 0))
        silent = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(4)]
        yield {
            "primary": postgres_server.port,
            "standby": standby.port,
            "down": down.getsockname()[1],
            **{f"silent{n}": each.getsockname()[1] for n, each in enumerate(silent)},
        }


@pytest.fixture
def url_of(postgres_server, ports):
    def url_of(hosts):
        names, mark, options = hosts.partition("?")
        return postgres_server.url_at(*(ports[name] for name in names.split(","))) + mark + options

    return url_of


@pytest.fixture
def world_at(url_of, tmp_path):
    def world_at(hosts):
        (tmp_path / "world.toml").write_text(f'[cluster]\nstore = "{url_of(hosts)}"')
        return find_world(tmp_path / "world.toml")

    return world_at


@pytest.mark.parametrize(
    ("hosts", "entities"),
    [
        ("standby,primary", 100),
        ("primary,standby", 100),
        ("down,standby,primary", 100),
        ("standby", 1),
        ("standby,down", 1),
        ("primary,standby?target_session_attrs=prefer-standby", 1),
    ],
)
def test_a_backup_is_of_the_primary_or_says_that_it_is_not(
    world_at, ports, tmp_path, capsys, hosts, entities
):
    back_up_world(world_at(hosts), tmp_path / "copy", False)

    with closing(sqlite3.connect(tmp_path / "copy")) as copy:
        assert copy.execute("SELECT count(*) FROM entities").fetchone() == (entities,)
    warning = capsys.readouterr().err
    assert (f"the standby 127.0.0.1:{ports['standby']}" in warning) == (entities == 1)
    assert PASSWORD not in warning


def test_check_says_when_it_has_read_a_standby(world_at):
    for hosts, warnings in [("standby,primary", 0), ("standby", 1)]:
        assert "".join(check_world(world_at(hosts))[1]).count("read from the standby") == warnings


def test_up_checks_the_game_against_the_primary_though_the_url_prefers_a_standby(world_at):
    world = world_at("standby,primary?target_session_attrs=prefer-standby")

    assert "read from the standby" in "".join(check_world(world)[1])
    assert "read from the standby" not in "".join(check_world(world, at_primary=True)[1])


def test_up_and_restore_refuse_a_standby(world_at, url_of, tmp_path):
    back_up_world(world_at("primary"), tmp_path / "copy", False)

    with pytest.raises(UserError, match="it is a standby"):
        restore_world(world_at("standby"), tmp_path / "copy", True)
    with pytest.raises(StoreError, match="it is a standby"):
        await_release(url_of("standby"), SETTINGS)


def test_the_writer_takes_the_primary_whatever_the_url_prefers(url_of):
    url = url_of("standby,primary?target_session_attrs=prefer-standby")
    with closing(open_store(url, SETTINGS, 1, 0.0)) as store:
        assert isinstance(store.commit(0, Commit(0, 3), 0.0), Committed)


def test_a_primary_is_reached_behind_silent_hosts(url_of, ports):
    url = PostgresUrl(url_of("silent0,silent1,silent2,standby,silent3,primary?connect_timeout=2"))
    with closing(connection.connect(url, "public", "test", writable=True)) as db:
        assert db.info.port == ports["primary"]


@pytest.mark.long
def test_an_old_primary_that_is_back_gives_way_to_the_one_that_was_promoted(
    postgres_server, monkeypatch, caplog
):
    def port_used(*ports, writable):
        url = PostgresUrl(postgres_server.url_at(*ports))
        with closing(connection.connect(url, "public", "test", writable=writable)) as db:
            return db.info.port

    monkeypatch.setattr(connection, "SECOND_PRIMARY_SECONDS", 60.0)
    with new_server() as old, old.standby() as new:
        new.promote()
        for writable in (True, False):
            assert port_used(old.port, new.port, writable=writable) == new.port
            assert port_used(new.port, old.port, writable=writable) == new.port
        warning = f"127.0.0.1:{new.port} and 127.0.0.1:{old.port} are both primaries"
        assert caplog.text.count(warning) == 4

        caplog.clear()
        unrelated = postgres_server.port
        assert port_used(unrelated, new.port, writable=True) == unrelated
        assert port_used(new.port, new.port, writable=True) == new.port
        assert caplog.text == ""


def test_a_longer_connect_timeout_is_kept_to(url_of, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.2)
    with pytest.raises(Outage, match=r"no answer for 1\.2 s"):
        check_store(url_of("silent0?connect_timeout=4"), SETTINGS)


@pytest.mark.long
def test_the_error_gives_each_hosts_reason(url_of, ports, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 1.0)
    with pytest.raises(Outage) as outage:
        await_release(url_of("silent0,down,standby"), SETTINGS)

    for host, says in [("silent0", "no answer"), ("down", "Connection refused"), ("standby", "it")]:
        assert f"{ports[host]}: {says}" in str(outage.value)
