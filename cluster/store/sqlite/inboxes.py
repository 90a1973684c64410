"""Stored mail. It is addressed to an entity and follows its owner, so nothing is forwarded."""

import json
import sqlite3
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from cluster.store import limits
from cluster.store.sqlite.names import Names
from shard.messages.storage import NOBODY, Mail, Purpose

_COLUMNS = "sender, target, handler, arguments, purpose, sequel, name, returned"
_NEED_A_PLAYER_ONLINE = Purpose.REQUEST, Purpose.EVENT


class Inboxes:
    def __init__(self, db: sqlite3.Connection, names: Names) -> None:
        self._db = db
        self._names = names
        self.dropped = 0
        """Mail whose target and sender were both gone."""

    def of_region(self, region: int, held: list[int]) -> list[Mail]:
        letters, size = [], 0
        others = f"AND target NOT IN ({', '.join(map(str, held))})" if held else ""
        for mail in self._select(
            f"owner = ? {others} ORDER BY number LIMIT ?", region, limits.MAIL_PER_COMMIT
        ):
            letters.append(mail)
            size += len(mail.arguments) + len(mail.sequel)
            if size > limits.BYTES_PER_COMMIT:
                break
        return letters

    def consume(self, numbers: list[int]) -> None:
        if numbers:
            self._db.execute(
                "DELETE FROM mail WHERE number IN (SELECT value FROM json_each(?))",
                (json.dumps(numbers),),
            )

    def follow(self, entity: int, owner: int | None) -> None:
        self._db.execute("UPDATE mail SET owner = ? WHERE target = ?", (owner, entity))
        if owner is None:
            self.turn_back(entity, f"NOT returned AND purpose IN {_NEED_A_PLAYER_ONLINE}")

    def post(self, letters: Iterable[Mail]) -> None:
        self._send_back(self._deliver(list(letters)))

    def addressed(
        self, letters: list[Mail], services: dict[str, bytes], tick: int
    ) -> Iterator[Mail]:
        """The mail with ids in place of names. `services` has the state of any that is new."""
        for mail in letters:
            if mail.target != NOBODY or not mail.name or mail.returned:
                yield mail
            elif mail.purpose == Purpose.EVENT:
                yield from (replace(mail, target=id_) for id_ in self._names.members(mail.name))
            elif mail.name in services:
                yield replace(
                    mail, target=self._names.service(mail.name, services[mail.name], tick)
                )
            elif mail.purpose == Purpose.LOOKUP:
                outcome = msgspec.msgpack.encode((None, self._names.player(mail.name)))
                yield Mail(NOBODY, mail.sender, "", outcome, Purpose.REPLY, mail.sequel)
            else:
                yield replace(mail, target=self._names.player(mail.name) or NOBODY)

    def turn_back(self, entity: int, which: str = "1") -> None:
        """Return the inbox of an entity that is no more, or some of it."""
        if waiting := list(self._select(f"target = ? AND {which} ORDER BY number", entity)):
            self.consume([mail.number for mail in waiting])
            self._send_back(waiting)

    def _send_back(self, letters: list[Mail]) -> None:
        lost = self._deliver([mail.turned_back() for mail in letters if mail.may_return])
        self.dropped += len(lost) + sum(mail.returned for mail in letters)

    def _deliver(self, letters: list[Mail]) -> list[Mail]:
        """Return those that are refused."""
        if not letters:
            return []
        found = self._db.execute(
            """
            SELECT id, owner, (SELECT count(*) FROM mail WHERE target = entities.id) FROM entities
            WHERE id IN (SELECT value FROM json_each(?)) AND length(state) > 0
            """,
            (json.dumps(list({mail.target for mail in letters})),),
        )
        inboxes = {entity: [owner, count] for entity, owner, count in found}
        rows, refused = [], []
        for mail in letters:
            inbox = inboxes.get(mail.target)
            if inbox is not None and _has_room(mail, *inbox):
                inbox[1] += 1
                rows.append((inbox[0], *msgspec.structs.astuple(mail)[:-1]))
            else:
                refused.append(mail)
        self._db.executemany(
            f"INSERT INTO mail (owner, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows
        )
        return refused

    def _select(self, where: str, *values: int) -> Iterator[Mail]:
        rows = self._db.execute(f"SELECT {_COLUMNS}, number FROM mail WHERE {where}", values)
        for row in rows:
            mail = Mail(*row)
            mail.returned = bool(mail.returned)
            yield mail


def _has_room(mail: Mail, owner: int | None, count: int) -> bool:
    if mail.returned or mail.purpose == Purpose.REPLY:
        return True  # it may carry what was paid
    if owner is None:
        return mail.purpose not in _NEED_A_PLAYER_ONLINE and count < limits.OFFLINE_INBOX
    return count < limits.INBOX
