"""Stored mail. It is addressed to an entity and follows its owner, so nothing is forwarded."""

import json
import sqlite3
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from cluster.store import limits
from cluster.store.format import stored_handler, with_reason
from cluster.store.sqlite.names import Names
from shard.messages.storage import NO_MEMBERS, NOBODY, DeliveryFailure, Mail, Purpose

_COLUMNS = "sender, target, handler, arguments, purpose, sequel, name, returned"
_NEED_A_PLAYER_ONLINE = Purpose.REQUEST, Purpose.EVENT


class Inboxes:
    def __init__(self, db: sqlite3.Connection, names: Names) -> None:
        self._db = db
        self._names = names
        self.dropped: list[Mail] = []
        """The mail that this transaction could neither deliver nor return, in its returned form."""

    def of_region(self, region: int, held: list[int]) -> list[Mail]:
        messages, size = [], 0
        others = f"AND target NOT IN ({', '.join(map(str, held))})" if held else ""
        for mail in self._select(
            f"owner = ? {others} ORDER BY number LIMIT ?", region, limits.MAIL_PER_COMMIT
        ):
            messages.append(mail)
            size += len(mail.arguments) + len(mail.continuation)
            if size > limits.BYTES_PER_COMMIT:
                break
        return messages

    def consume(self, numbers: list[int], region: int) -> int:
        """Delete these messages, and return how many of them the region had."""
        if not numbers:
            return 0
        return self._db.execute(
            "DELETE FROM mail WHERE number IN (SELECT value FROM json_each(?)) AND +owner = ?",
            (json.dumps(numbers), region),
        ).rowcount

    def follow(self, entity: int, owner: int | None) -> None:
        self._db.execute("UPDATE mail SET owner = ? WHERE target = ?", (owner, entity))
        if owner is None:
            which = f"NOT returned AND purpose IN {_NEED_A_PLAYER_ONLINE}"
            self.turn_back(entity, DeliveryFailure.LOGGED_OUT, which)

    def post(self, messages: Iterable[Mail]) -> None:
        self._send_back(self._deliver(list(messages)))

    def addressed(
        self, messages: list[Mail], services: dict[str, bytes], tick: int
    ) -> Iterator[Mail]:
        """The mail with ids in place of names. `services` has the state of any that is new."""
        for mail in messages:
            if mail.target != NOBODY or not mail.name or mail.returned:
                yield mail
            elif mail.purpose == Purpose.EVENT:
                members = self._names.members(mail.name) or [NOBODY]
                yield from (replace(mail, target=member) for member in members)
            elif mail.name in services:
                yield replace(
                    mail, target=self._names.service(mail.name, services[mail.name], tick)
                )
            elif mail.purpose == Purpose.LOOKUP:
                outcome = msgspec.msgpack.encode((None, self._names.player(mail.name)))
                yield Mail(NOBODY, mail.sender, "", outcome, Purpose.REPLY, mail.continuation)
            else:
                yield replace(mail, target=self._names.player(mail.name) or NOBODY)

    def turn_back(self, entity: int, reason: str, which: str = "1") -> None:
        """Return an entity's waiting mail to its senders. `which` is an SQL condition on it."""
        if waiting := list(self._select(f"target = ? AND {which} ORDER BY number", entity)):
            self._db.execute(f"DELETE FROM mail WHERE target = ? AND {which}", (entity,))
            self._send_back([(mail, reason) for mail in waiting])

    def _send_back(self, refused: list[tuple[Mail, str]]) -> None:
        returns = []
        for mail, reason in refused:
            if mail.may_return:
                returns.append(mail.turned_back(reason))
            else:
                self.dropped.append(mail if mail.returned else mail.turned_back(reason))
        self.dropped += [mail for mail, _ in self._deliver(returns)]

    def _deliver(self, messages: list[Mail]) -> list[tuple[Mail, str]]:
        """Store the messages. Return those that are refused, each with the reason."""
        if not messages:
            return []
        found = self._db.execute(
            """
            SELECT id, owner, (SELECT count(*) FROM mail WHERE target = entities.id) FROM entities
            WHERE id IN (SELECT value FROM json_each(?)) AND length(state) > 0
            """,
            (json.dumps(list({mail.target for mail in messages})),),
        )
        inboxes = {entity: [owner, count] for entity, owner, count in found}
        rows, refused = [], []
        for mail in messages:
            inbox = inboxes.get(mail.target)
            if inbox is None:
                refused.append((mail, _why_absent(mail)))
            elif reason := _why_no_room(mail, *inbox):
                refused.append((mail, reason))
            else:
                inbox[1] += 1
                head = inbox[0], mail.sender, mail.target, stored_handler(mail), mail.arguments
                rows.append((*head, mail.purpose, mail.continuation, mail.name, mail.returned))
        self._db.executemany(
            f"INSERT INTO mail (owner, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows
        )
        return refused

    def _select(self, where: str, *values: int) -> Iterator[Mail]:
        rows = self._db.execute(f"SELECT {_COLUMNS}, number FROM mail WHERE {where}", values)
        for row in rows:
            mail = Mail(*row)
            mail.returned = bool(mail.returned)
            yield with_reason(mail)


def _why_absent(mail: Mail) -> str:
    if mail.target != NOBODY or not mail.name:
        return DeliveryFailure.GONE
    return NO_MEMBERS if mail.purpose == Purpose.EVENT else DeliveryFailure.NO_SUCH_NAME


def _why_no_room(mail: Mail, owner: int | None, count: int) -> str | None:
    if mail.returned or mail.purpose == Purpose.REPLY:
        return None  # it may carry what was paid
    if owner is None and mail.purpose in _NEED_A_PLAYER_ONLINE:
        return DeliveryFailure.LOGGED_OUT
    room = limits.OFFLINE_INBOX if owner is None else limits.INBOX
    return None if count < room else DeliveryFailure.INBOX_FULL
