"""Connections that give up on a silent server, and errors as one line without the password."""

import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_attempts, conninfo_to_dict, timeout_from_conninfo

from cluster.store.errors import Outage, StoreError
from cluster.store.format import Row
from cluster.store.interface import log
from cluster.store.location import PostgresUrl

T = TypeVar("T")

CONNECT_SECONDS = 7.0
"""The timeout of DNS, and of each address. A longer `connect_timeout` in the URL adds to it."""

SECOND_PRIMARY_SECONDS = 1.0
"""How long the other addresses get to answer, once a primary has."""

SILENCE_SECONDS = 10.0

OLDEST_SERVER = 14

_DEFAULT_OPTIONS = {
    "connect_timeout": 3,
    "keepalives_idle": 5,
    "keepalives_interval": 1,
    "keepalives_count": 5,
    "tcp_user_timeout": 10_000,
}

_SESSION = {
    "default_transaction_isolation": "read committed",
    "statement_timeout": "0",
    "idle_session_timeout": "0",
    "client_min_messages": "error",
    "tcp_keepalives_idle": "5",
    "tcp_keepalives_interval": "1",
    "tcp_keepalives_count": "5",
    "jit": "off",
}

_TRANSIENT = ("08", "25", "40", "53", "55", "57", "58")
"""The classes of error that are about the server's state."""


class ServerSilent(psycopg.OperationalError):
    pass


class PostgresConnection(psycopg.Connection[Row]):
    max_silence = SILENCE_SECONDS
    """Seconds to wait for an answer. TCP's timeouts miss a server that reads and never replies."""

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().wait(self._bounded(gen), *args, **kwargs)
        except ServerSilent:
            self.close()
            raise

    @property
    def address(self) -> str:
        return f"{self.info.host}:{self.info.port}"

    @property
    def is_standby(self) -> bool:
        return self.info.parameter_status("in_hot_standby") == "on"

    def one(self, query: str, *values: object) -> Row:
        [row] = self.execute(query, values or None).fetchall()
        return row

    def configure(self, settings: Mapping[str, object]) -> None:
        self.execute(
            "SELECT set_config(name, value, false) "
            "FROM unnest(%s::text[], %s::text[]) AS settings(name, value)",
            (list(settings), list(map(str, settings.values()))),
        )

    def _bounded(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg resumes `steps` with what the socket is ready for, or every 0.1 s with none."""
        heard = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                ready = yield wanted
                if ready:
                    heard = time.monotonic()
                elif time.monotonic() - heard > self.max_silence:
                    raise ServerSilent(f"no answer for {self.max_silence:.0f} s")
                wanted = steps.send(ready)
        except StopIteration as end:
            return end.value


def connect(url: PostgresUrl, schema: str, name: str, *, writable: bool) -> PostgresConnection:
    """Connect to the primary among the URL's addresses.

    A reader gets a standby if there is no primary, or if the URL's `target_session_attrs` says so.
    """
    try:
        given = conninfo_to_dict(url.with_password)
        options: dict[str, Any] = _DEFAULT_OPTIONS | given
        extra_seconds = timeout_from_conninfo(options) - _DEFAULT_OPTIONS["connect_timeout"]
    except (psycopg.Error, UnicodeError):  # the error may quote the password
        raise StoreError(
            f"libpq does not take the URL of {url}; in cluster.store, check the options after ? "
            "and write % as %25"
        ) from None
    options |= {"application_name": name, "client_encoding": "UTF8"}
    if writable:
        options["target_session_attrs"] = "read-write"
    wants_primary = "target_session_attrs" not in options
    try:
        addresses = _in_thread(partial(conninfo_attempts, options)).result(CONNECT_SECONDS)
    except (TimeoutError, psycopg.Error, UnicodeError) as error:
        reason = _reason(error, CONNECT_SECONDS)
    else:
        seconds = CONNECT_SECONDS + max(extra_seconds, 0)
        found = _connect_to_best(addresses, schema, seconds, wants_primary)
        if isinstance(found, PostgresConnection):
            return found
        reason = found
    raise Outage(
        f"cannot connect to {url}: {reason}; check the server, cluster.store and the password"
    )


def _connect_to_best(
    addresses: list[dict[str, Any]], schema: str, seconds: float, wants_primary: bool
) -> PostgresConnection | str:
    """Return a connection, or why there is none.

    All are tried at once, so that silent hosts cost one time-out between them.
    """
    tries = [_in_thread(partial(_connect, address, schema)) for address in addresses]
    deadline = time.monotonic() + seconds
    chosen, reasons = None, []
    try:
        for address, tried in zip(addresses, tries, strict=True):
            try:
                db = tried.result(deadline - time.monotonic())
            except (TimeoutError, psycopg.Error, UnicodeError) as error:
                host = f"{address.get('host')}:{address.get('port', 5432)}: "
                reasons.append(host * (len(addresses) > 1) + _reason(error, seconds))
                continue
            if not db.is_standby:
                answered = wait(tries, SECOND_PRIMARY_SECONDS).done
                others = (t.result() for t in tries if t in answered and not t.exception())
                chosen = _promoted_last(db, [o for o in others if o is not db and not o.is_standby])
                break
            chosen = chosen or db
            if not wants_primary:
                break
        return chosen or ", ".join(dict.fromkeys(reasons))
    finally:
        for tried in tries:
            tried.add_done_callback(partial(_close_unless, chosen))


def _promoted_last(
    first: PostgresConnection, others: list[PostgresConnection]
) -> PostgresConnection:
    """Of several primaries, pick the one that was promoted last.

    An old primary that restarts after a failover is writable, but lacks every later commit.
    Each promotion starts a higher timeline. The timelines of unrelated servers cannot be compared.
    """
    chosen = first
    for other in others:
        with suppress(psycopg.Error):  # not every hosted service has these functions
            (system, timeline), (its_system, its_timeline) = _timeline(chosen), _timeline(other)
            if its_system == system and its_timeline != timeline:
                stale, chosen = (chosen, other) if its_timeline > timeline else (other, chosen)
                log.warning(
                    "%s and %s are both primaries. The first was promoted later, and is used; "
                    "stop the second, or make it a standby",
                    chosen.address,
                    stale.address,
                )
    return chosen


def _timeline(db: PostgresConnection) -> tuple[int, int]:
    """The id that a server shares with its standbys, and the timeline that it writes."""
    system, wal_file = db.one(
        "SELECT system_identifier, pg_walfile_name(pg_current_wal_lsn()) FROM pg_control_system()"
    )
    return system, int(wal_file[:8], 16)


def _close_unless(chosen: PostgresConnection | None, tried: Future[PostgresConnection]) -> None:
    if tried.exception() is None and tried.result() is not chosen:
        tried.result().close()


def _in_thread(work: Callable[[], T]) -> Future[T]:
    """Unlike an executor's thread, it does not keep the process from exiting."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def _reason(error: Exception, seconds: float) -> str:
    if isinstance(error, TimeoutError):
        return f"no answer for {seconds:g} s"
    reason = first_line(error).rpartition("failed: ")[2].removeprefix("FATAL: ")
    return reason.replace("session is read-only", "it is a standby, or is set to be read-only")


def _connect(address: dict[str, Any], schema: str) -> PostgresConnection:
    db = PostgresConnection.connect(autocommit=True, **address)
    try:
        _check_server(db)
        db.configure(_SESSION | {"search_path": schema})
    except BaseException:
        db.close()
        raise
    return db


def _check_server(db: PostgresConnection) -> None:
    if (version := db.info.server_version // 10_000) < OLDEST_SERVER:
        raise StoreError(f"the store needs PostgreSQL {OLDEST_SERVER} or later, not {version}")
    if (encoding := db.info.parameter_status("server_encoding")) != "UTF8":
        raise StoreError(
            f"the database {db.info.dbname} has the encoding {encoding}; "
            "make one with `createdb -E UTF8 -T template0`"
        )


@contextmanager
def translated_errors(url: PostgresUrl) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        problem = f"cannot use {url}: {first_line(error)}"
        if error.sqlstate is None or error.sqlstate.startswith(_TRANSIENT):
            raise Outage(problem) from None
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            problem += "; use the role that owns the world, or one with CREATE on the database"
        raise StoreError(problem) from None


def first_line(error: Exception) -> str:
    return " ".join(str(error).partition("\n")[0].split()).rstrip(".")
