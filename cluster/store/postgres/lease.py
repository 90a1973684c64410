"""Which run may write. Each batch checks the lease, and the run's first writer holds it.

A process of the same run takes it over at once. Another run waits until it is released or lapses.
"""

import secrets
import socket
import time
from typing import NamedTuple

import psycopg

from cluster.store.errors import Outage, StoreError
from cluster.store.postgres.connection import PostgresConnection

LEASE_SECONDS = 10.0

_ATTEMPTS = 10


class Lease(NamedTuple):
    holder: str
    run: str
    machine: str
    batches: int
    past_runs: list[str]
    age: float | None
    """Seconds since its renewal, counting only while the server was up. None once released."""


def new_holder() -> str:
    return f"worldshard store {secrets.token_hex(8)}"


def read(db: PostgresConnection) -> Lease:
    return Lease(
        *db.one(
            """
            SELECT holder, run, machine, batches, past_runs, CASE WHEN renewed IS NOT NULL THEN
                extract(epoch FROM now() - greatest(renewed, pg_postmaster_start_time()))::float8
            END FROM lease
            """
        )
    )


def await_free(db: PostgresConnection, world: str, run: str = "") -> Lease:
    """Wait until `run` may take the lease. Raise as soon as another run renews it."""
    first = lease = read(db)
    if run in lease.past_runs:
        raise StoreError(
            f"world {world!r} has since been started or restored elsewhere; stop this one"
        )
    deadline = time.monotonic() + LEASE_SECONDS  # in case the server's clock was set back
    while lease.age is not None and lease.age < LEASE_SECONDS and not (run and lease.run == run):
        if lease.batches != first.batches:
            raise StoreError(
                f"world {world!r} is already running on {lease.machine}; stop it there"
            )
        if time.monotonic() > deadline:
            break
        time.sleep(0.05)
        lease = read(db)
    return lease


def take(db: PostgresConnection, world: str, holder: str, run: str) -> None:
    """`holder` is the connection's application_name, by which a successor can end it."""
    db.configure({"lock_timeout": "500ms"})
    for _ in range(_ATTEMPTS):
        lease = await_free(db, world, run)
        past = [lease.run] if lease.run not in ("", run) else []
        end_connections(db, lease.holder)
        try:
            taken = db.execute(
                """
                UPDATE lease SET holder = %s, run = %s, machine = %s, past_runs = %s,
                    batches = batches + 1, renewed = CASE WHEN %s THEN now() END
                WHERE holder = %s
                """,
                (
                    *(holder, run, socket.gethostname()),
                    *([*past, *lease.past_runs][:50], bool(run), lease.holder),
                ),
            )
        except psycopg.errors.LockNotAvailable:
            continue
        if taken.rowcount:
            db.configure({"lock_timeout": "0"})
            return
    raise Outage(f"another session keeps the tables of world {world!r} locked; end it")


def end_connections(db: PostgresConnection, holder: str) -> None:
    """End an earlier holder's connections, which keep their locks if it has paused mid-answer."""
    if holder:
        db.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE application_name = %s AND usename = session_user AND pid <> pg_backend_pid()",
            (holder,),
        )


def release(db: PostgresConnection, holder: str) -> None:
    db.execute("UPDATE lease SET renewed = NULL WHERE holder = %s", (holder,))
