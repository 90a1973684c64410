"""Stored accounts: each one's entity, and the session and connection that hold it."""

import hashlib
import hmac
import sqlite3
from typing import NamedTuple

import msgspec

from cluster.store import limits
from cluster.store.sqlite.groups import Memberships
from cluster.store.sqlite.inboxes import Inboxes
from cluster.store.sqlite.names import Names
from shard.messages.players import (
    Claim,
    Ending,
    LoggedIn,
    LoginDenied,
    LoginRequest,
    Occupied,
    PlayerLocation,
)
from shard.messages.storage import Record


class _Account(NamedTuple):
    entity: int
    session: int
    ticket: int
    secret: bytes
    nonces: bytes
    owner: int | None

    def age_of(self, nonce: bytes) -> int | None:
        """How many connections have come since this one, if it is remembered."""
        nonces = self._recent()
        return nonces.index(nonce) if nonce in nonces else None

    def with_nonce(self, nonce: bytes) -> bytes:
        return msgspec.msgpack.encode([nonce, *self._recent()][: limits.REMEMBERED_CONNECTIONS])

    def next_ticket(self, tick: int) -> int:
        """Tickets follow the clock, so a new one is above any that the database has lost."""
        return max(self.ticket + 1, tick)

    def _recent(self) -> list[bytes]:
        return msgspec.msgpack.decode(self.nonces, type=list[bytes]) if self.nonces else []


class Accounts:
    def __init__(
        self, db: sqlite3.Connection, inboxes: Inboxes, groups: Memberships, names: Names
    ) -> None:
        self._db = db
        self._inboxes = inboxes
        self._groups = groups
        self._names = names

    def login(self, login: LoginRequest, tick: int) -> LoggedIn | LoginDenied | Occupied:
        secret = hashlib.sha256(login.secret).digest()
        if login.resume is not None:
            return self._resume(login, secret, tick)
        account = self._find("name", login.account) or self._create(login.account)
        session = account.session
        if account.secret != secret:
            if account.age_of(login.nonce) is not None:
                return LoginDenied(login.nonce, Ending.REPLACED)
            if login.unchecked and account.owner is not None:
                return Occupied(login.nonce, account.entity, account.owner)
            session = account.next_ticket(tick)
            self._db.execute(
                "UPDATE accounts SET session = ?1, ticket = ?1, secret = ?2, nonces = ?3 "
                "WHERE entity = ?4",
                (session, secret, account.with_nonce(login.nonce), account.entity),
            )
        elif account.owner is None:
            return LoginDenied(login.nonce, Ending.EXPIRED)
        owner = self._log_back_in(account.entity, tick) if account.owner is None else account.owner
        return LoggedIn(login.nonce, account.entity, session, session, owner)

    def locate(self, claim: Claim) -> PlayerLocation:
        account = self._find("entity", claim.entity)
        if account is None or account.owner is None or claim.ticket > account.ticket:
            ending = Ending.EXPIRED
        elif account.session != claim.session:
            ending = Ending.REPLACED
        elif account.ticket != claim.ticket:
            ending = Ending.SUPERSEDED
        else:
            return PlayerLocation(claim.entity, claim.ticket, account.owner, None)
        return PlayerLocation(claim.entity, claim.ticket, None, ending)

    def logged_out(self, record: Record, tick: int) -> None:
        account = self._find("entity", record.id)
        if account is not None and account.session > record.session:
            self._log_back_in(record.id, tick)  # it logged in again before its region knew
        elif record.state:
            self._inboxes.follow(record.id, None)
        else:
            self._db.execute("DELETE FROM entities WHERE id = ?", (record.id,))
            self._names.forget(record.id)

    def _resume(self, login: LoginRequest, secret: bytes, tick: int) -> LoggedIn | LoginDenied:
        account = self._find("entity", login.resume)
        if account is None or account.owner is None:
            return LoginDenied(login.nonce, Ending.EXPIRED)
        if not hmac.compare_digest(account.secret, secret):
            return LoginDenied(login.nonce, Ending.REPLACED)
        ticket, age = account.ticket, account.age_of(login.nonce)
        if age is None:
            ticket = account.next_ticket(tick)
            self._db.execute(
                "UPDATE accounts SET ticket = ?, nonces = ? WHERE entity = ?",
                (ticket, account.with_nonce(login.nonce), account.entity),
            )
        elif age:
            return LoginDenied(login.nonce, Ending.SUPERSEDED)
        return LoggedIn(login.nonce, account.entity, account.session, ticket, account.owner)

    def _find(self, column: str, value: object) -> _Account | None:
        row = self._db.execute(
            "SELECT entity, session, ticket, secret, nonces, owner "
            f"FROM accounts JOIN entities ON id = entity WHERE {column} = ?",
            (value,),
        ).fetchone()
        return None if row is None else _Account(*row)

    def _create(self, name: str) -> _Account:
        """An account with an empty entity, which the game fills in at the first attach."""
        entity, _ = self._names.new_entity()
        self._db.execute("INSERT INTO accounts VALUES (?, ?, 0, 0, x'', x'')", (name, entity))
        return _Account(entity, 0, 0, b"", b"", None)

    def _log_back_in(self, entity: int, tick: int) -> int:
        """Hand a logged-out player back to its last region, or to another, and return that."""
        [(home,)] = self._db.execute("SELECT home FROM entities WHERE id = ?", (entity,))
        owner = self._names.home_for(entity, home)
        self._db.execute(
            "UPDATE entities SET owner = ?, arrives = ?, hop = hop + 1 WHERE id = ?",
            (owner, tick, entity),
        )
        self._inboxes.follow(entity, owner)
        self._groups.place(entity, owner, tick)
        return owner
