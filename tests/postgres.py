"""A real PostgreSQL server for the tests, on loopback and in a temporary folder."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.needs import need

PASSWORD = "hunter2-of-the-tests"

UNSAFE_AND_QUICK = {"fsync": "off", "shared_buffers": "32MB"}


def debian_programs() -> Path | None:
    """Debian keeps the server's programs off PATH."""
    found = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(found, key=lambda path: float(path.parts[-3]), default=None)
    return newest and newest.parent


class Server:
    """Its role `game` is no superuser, and owns the database `game`."""

    def __init__(self, programs: Path, settings: dict[str, str]):
        self._programs = programs
        self._settings = settings
        self._user = "postgres" if os.geteuid() == 0 else None  # it will not run as root
        self._process = None
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = self.url_at(self.port)
        self.admin_url = self.url.replace("//game:", "//admin:")

    def url_at(self, *ports):
        hosts = ",".join(f"127.0.0.1:{port}" for port in ports)
        return f"postgresql://game:{PASSWORD}@{hosts}/game"

    def __enter__(self):
        try:
            (self.folder / "password").write_text(PASSWORD)
            if self._user:
                shutil.chown(self.folder, self._user)
                shutil.chown(self.folder / "password", self._user)
            options = "-D data -U admin -A password --pwfile password -E UTF8 --no-locale --no-sync"
            assert self._run("initdb", *options.split()).wait() == 0, self._log()
            self.start()
            with self._connect() as db:
                db.execute(f"CREATE ROLE game LOGIN PASSWORD '{PASSWORD}'")
                db.execute("CREATE DATABASE game OWNER game")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        import psycopg

        settings = {"listen_addresses": "127.0.0.1", "port": self.port, **self._settings}
        options = [f"--{name}={value}" for name, value in settings.items()]
        self._process = self._run("postgres", "-D", "data", "-k", "", *options)
        deadline = time.monotonic() + 60
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                return self._connect().close()
            except psycopg.OperationalError:
                time.sleep(0.02)
        raise RuntimeError(f"PostgreSQL did not start: {self._log()}")

    def crash(self):
        """Stop it without a checkpoint, so that its next start is a recovery."""
        if self._process is not None:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()
            self._process = None

    @contextmanager
    def standby(self):
        """Another server, which starts as a copy of this one and follows it."""
        standby = Server(self._programs, self._settings)
        try:
            if self._user:
                shutil.chown(standby.folder, self._user)
            options = "-D data --write-recovery-conf --checkpoint fast --no-sync --no-manifest"
            copying = standby._run("pg_basebackup", "-d", self.admin_url, *options.split())
            assert copying.wait() == 0, standby._log()
            standby.start()
            yield standby
        finally:
            standby.__exit__()

    def catch_up_with(self, primary):
        written = primary._ask("SELECT pg_current_wal_flush_lsn()::text")
        self._await(f"SELECT pg_last_wal_replay_lsn() >= '{written}'")

    def wait_for_standby_in_commits(self):
        with self._connect() as db:
            db.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
            db.execute("SELECT pg_reload_conf()")
        self._await("SELECT EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')")

    def stop_following(self):
        """From its return on, this standby gets nothing more."""
        with self._connect() as db:
            db.execute("ALTER SYSTEM SET primary_conninfo = ''")
            db.execute("SELECT pg_reload_conf()")
        self._await("SELECT NOT EXISTS (SELECT FROM pg_stat_wal_receiver)")

    def promote(self):
        assert self._ask("SELECT pg_promote()")

    def _ask(self, query):
        with self._connect() as db:
            return db.execute(query).fetchone()[0]

    def _await(self, query):
        deadline = time.monotonic() + 60
        while not self._ask(query):
            assert time.monotonic() < deadline, self._log()
            time.sleep(0.02)

    def clear(self):
        with self._connect("game") as db:
            db.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'game'"
            )
            db.execute("DROP OWNED BY game")

    def _connect(self, database="postgres"):
        import psycopg

        return psycopg.connect(self.admin_url, dbname=database, autocommit=True, connect_timeout=10)

    def _run(self, program, *arguments):
        with open(self.folder / "log", "ab") as log:
            return subprocess.Popen(
                [self._programs / program, *arguments],
                cwd=self.folder,
                user=self._user,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _log(self):
        return (self.folder / "log").read_text()


def new_server():
    return Server(debian_programs() or Path(need("initdb")).parent, UNSAFE_AND_QUICK)


@pytest.fixture(scope="session")
def postgres_server():
    """Each worker of pytest-xdist has its own."""
    with new_server() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    """The URL of an empty database."""
    postgres_server.clear()
    return postgres_server.url


@pytest.fixture(params=["sqlite", "postgresql"])
def store_location(request, tmp_path):
    """An empty place for a world, in each kind of store."""
    if request.param == "sqlite":
        return tmp_path / "state" / "world.db"
    return request.getfixturevalue("postgres_url")
