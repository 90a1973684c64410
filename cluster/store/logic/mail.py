"""Routes mail: into the sender's own region's inbox, or through the mail table, or back.

A region takes all that the table holds for it into its inbox before it adds mail of its own, and an
entity that leaves takes its inbox along, ahead of the table's mail. So one sender's mail to one
target stays in order as either of them moves.

Mail is posted without a look at its target. If that turns out to be gone, logged out or full, the
region that then has the mail deals with it.
"""

import math
from collections import Counter
from collections.abc import Iterator

from msgspec import msgpack
from msgspec.structs import replace

from cluster.store import limits
from cluster.store import statements as sql
from cluster.store.format import pack_mail
from cluster.store.logic.plan import Plan
from cluster.store.logic.region_state import RegionState
from shard.messages.calls import outcome_of_dropped
from shard.messages.players import EXACTLY, GUEST_PREFIX, TOKEN_PREFIX
from shard.messages.storage import (
    INSTANCES_OF,
    NAME_OF,
    NO_MEMBERS,
    NOBODY,
    Commit,
    DeliveryFailure,
    Mail,
    Purpose,
)

_NEED_A_PLAYER_ONLINE = Purpose.REQUEST, Purpose.EVENT
_AWAITED = Purpose.REQUEST, Purpose.REPLY


class AddressBook:
    """What a writer remembers of mail's targets from one plan to the next."""

    def __init__(self) -> None:
        self.services: dict[str, int] = {}
        self.allowances: dict[int, int] = {}
        """By target: how much more may be posted to it before its rows are counted again."""

    def clear(self) -> None:
        self.services.clear()
        self.allowances.clear()


class Names:
    """Finds the entities behind the names that mail can be sent to."""

    def __init__(self, plan: Plan, book: AddressBook) -> None:
        self._plan = plan
        self._book = book
        self.services: dict[str, int] = {}
        """Those that this plan has used."""

    def want(self, commit: Commit) -> None:
        plan = self._plan
        opened = [name for name, (_, state) in commit.instances.items() if state]
        services = (name for name in (*commit.services, *opened) if name not in self._book.services)
        plan.want(sql.SERVICE, services)
        for mail in filter(_is_by_name, commit.sent):
            if mail.purpose == Purpose.EVENT:
                plan.want(sql.MEMBERS, [mail.name])
            elif (entity := _id_to_name(mail)) is not None:
                plan.want(sql.PLAYER, [entity])
            elif mail.name not in commit.services:
                plan.want(sql.ACCOUNT_NAMED, _accounts(mail.name))

    def addressed(self, sent: list[Mail], commit: Commit) -> Iterator[Mail]:
        """Mail of this commit, with ids in place of names."""
        for mail in sent:
            if mail.target != NOBODY or not _is_by_name(mail):
                yield mail
            elif mail.purpose == Purpose.EVENT:
                yield from (replace(mail, target=member) for member in self._members(mail, commit))
            elif mail.name in commit.services:
                yield replace(
                    mail, target=self._service(mail.name, commit.services[mail.name], commit)
                )
            elif mail.purpose == Purpose.LOOKUP:
                outcome = msgpack.encode((None, self._look_up(mail, commit)))
                reply = Mail(NOBODY, mail.sender, "", outcome, Purpose.REPLY, mail.continuation)
                yield replace(reply, call=mail.call)
            else:
                yield replace(mail, target=self.player(mail.name, commit) or NOBODY)

    def player(self, address: str, commit: Commit | None = None) -> int | None:
        """A player has its name from the commit of its first state until it is destroyed."""
        for account in _accounts(address):
            for entity, *_, size in self._plan.read(sql.ACCOUNT_NAMED, account):
                if _exists(entity, size, commit):
                    return int(entity)
        return None

    def _look_up(self, lookup: Mail, commit: Commit) -> int | str | None:
        if (entity := _id_to_name(lookup)) is None:
            return self.player(lookup.name, commit)
        for account, _, size in self._plan.read(sql.PLAYER, entity):
            if _exists(entity, size, commit):
                return str(account).partition(":")[2]
        return None

    def _members(self, event: Mail, commit: Commit) -> list[int]:
        """The group's members that are on the map once the commit is stored, or else NOBODY."""
        members = dict.fromkeys(entity for (entity,) in self._plan.read(sql.MEMBERS, event.name))
        for entity, groups in commit.groups.items():
            if event.name in groups:
                members[entity] = None
            else:
                members.pop(entity, None)
        gone = {*commit.destroyed, *(r.id for r in commit.records if r.owner is None)}
        return [entity for entity in members if entity not in gone] or [NOBODY]

    def open_instances(self, commit: Commit) -> None:
        for name, (home, state) in commit.instances.items():
            if state:
                self._service(name, state, commit, home)

    def _service(self, name: str, state: bytes, commit: Commit, home: int | None = None) -> int:
        """A service that does not exist, or that this commit destroys, is made in some region.

        Without a `state` to make it with, it is NOBODY.
        """
        plan, entity = self._plan, self.services.get(name)
        if entity is None:
            known = self._book.services.get(name)
            [(entity,)] = [(known,)] if known else plan.read(sql.SERVICE, name) or [(None,)]
            if entity is not None:
                plan.write(sql.STILL_SERVICE, entity)
        if entity is None or entity in commit.destroyed:
            if not state:
                return NOBODY
            entity, _ = plan.take_ids(1)
            home = plan.world.home_for(entity, home)
            row = entity, home, home, commit.tick, 0, b"", state
            plan.write(sql.WRITE_ENTITY, *row)
            plan.write(sql.HOLD_REGION, home)
            plan.write(sql.ADD_SERVICE, entity, name)
        self.services[name] = entity
        return entity


class Router:
    def __init__(self, plan: Plan, book: AddressBook) -> None:
        self.dropped: list[Mail] = []
        """The mail that could be neither delivered nor returned, in its returned form."""
        self.awaited: dict[tuple[int, int], None] = {}
        """The sending region and the target of each request and reply that has been posted."""
        self.called: dict[int, None] = {}
        """The logged-out players for whose mail a call from outside is waiting."""
        self._plan = plan
        self._book = book
        self._full: set[int] = set()
        self._parked: Counter[int] = Counter()

    def post(self, mail: Mail, region: int) -> Mail | None:
        """Put it in the mail table. Return what is to be sent in its place, if it is refused."""
        if mail.target == NOBODY:
            if mail.purpose == Purpose.RECEIPT:
                self._plan.write(sql.END_CALL, mail.call, mail.arguments)
                return None
            return self.refuse(mail, _why_nobody(mail))
        if not (mail.must_be_kept or self._has_room(mail.target)):
            return self.refuse(mail, DeliveryFailure.INBOX_FULL)
        self._plan.write(sql.POST, mail.target, region, pack_mail(mail))
        if mail.purpose in _AWAITED:
            self.awaited[region, mail.target] = None
        return None

    def refuse(self, mail: Mail, reason: str) -> Mail | None:
        """Return it in the form that goes back to its sender, or drop it."""
        if mail.may_return:
            return mail.turned_back(reason)
        mail = mail if mail.returned else mail.turned_back(reason)
        if mail.call:
            self._plan.write(sql.END_CALL, mail.call, outcome_of_dropped(mail))
        if mail.purpose != Purpose.CALL:
            self.dropped.append(mail)
        return None

    def sort_out(self, state: RegionState, mail: Mail, priority: int) -> None:
        """Deal with a row of the mail table whose target the region is not known to have."""
        plan, region = self._plan, state.region
        [(owner, size, waiting)] = plan.read(sql.TARGET, mail.target) or [(None, 0, 0)]
        is_limited = owner is None and not mail.must_be_kept
        if not size:
            self.send_back(region, mail, DeliveryFailure.GONE)
        elif owner == region:
            state.owned.add(mail.target)
        elif mail.reaches_logged_out and owner is None:
            self.called[mail.target] = None
        elif mail.reaches_logged_out:
            plan.write(sql.READDRESS_OR_KEEP, mail.target, mail.number, region)
        elif is_limited and mail.purpose in _NEED_A_PLAYER_ONLINE:
            self.send_back(region, mail, DeliveryFailure.LOGGED_OUT)
        elif (
            is_limited
            and not priority
            and waiting + self._parked[mail.target] >= limits.OFFLINE_INBOX
        ):
            self.send_back(region, mail, DeliveryFailure.INBOX_FULL)
        else:
            self._parked[mail.target] += 1
            plan.write(sql.READDRESS, mail.target, mail.number, region)

    def send_back(self, region: int, mail: Mail, reason: str) -> None:
        """Take a row out of the mail table, and return it to its sender."""
        self._plan.write(sql.TAKE_MAIL, mail.target, mail.number, region)
        if returned := self.refuse(mail, reason):
            self.post(returned, region)

    def _has_room(self, target: int) -> bool:
        """A region that runs limits its own inboxes. This bounds the table while one does not."""
        step = math.ceil(limits.INBOX / 10)
        allowance = self._book.allowances.get(target, step)
        if allowance <= 0 and target not in self._full:
            [(_, _, waiting)] = self._plan.read(sql.TARGET, target) or [(None, 0, 0)]
            waiting += sum(row[0] == target for row in self._plan.writes.get(sql.POST, ()))
            allowance = min(step, limits.INBOX - waiting)
        if allowance <= 0:
            self._full.add(target)
            return False
        self._book.allowances[target] = allowance - 1
        return True


class InboxSizes:
    """Holds a region's inboxes to their limit. It counts only once they could have reached it."""

    def __init__(self, state: RegionState, taken: list[int], added: list[Mail]) -> None:
        """The inbox is that of `state`, without the numbers `taken` and with `added`."""
        self.added = added
        self._state, self._taken = state, taken
        self._room = limits.INBOX - len(state.inbox)
        self._counts: Counter[int] | None = None

    def add(self, mail: Mail) -> bool:
        """Return False if its target's inbox is full."""
        if len(self.added) >= self._room:
            if self._counts is None:
                inbox, self._counts = self._state.inbox, self._state.inbox_sizes()
                self._counts.subtract(inbox[number].target for number in inbox.keys() & self._taken)
                self._counts.update(each.target for each in self.added)
            if self._counts[mail.target] >= limits.INBOX and not mail.must_be_kept:
                return False
            self._counts[mail.target] += 1
        self.added.append(mail)
        return True


def _why_nobody(mail: Mail) -> str:
    if not mail.name:
        return DeliveryFailure.GONE
    if mail.purpose == Purpose.EVENT:
        return NO_MEMBERS
    is_instance = mail.name.startswith(INSTANCES_OF)
    return DeliveryFailure.NOT_OPEN if is_instance else DeliveryFailure.NO_SUCH_NAME


def _is_by_name(mail: Mail) -> bool:
    is_named = mail.target == NOBODY and bool(mail.name) and not mail.returned
    return is_named and mail.purpose != Purpose.TASK


def _id_to_name(mail: Mail) -> int | None:
    """The id of the player whose name it asks for, if it is such a lookup."""
    is_by_id = mail.purpose == Purpose.LOOKUP and mail.name.startswith(NAME_OF)
    return int(mail.name.removeprefix(NAME_OF)) if is_by_id else None


def _exists(entity: int, stored_size: int, commit: Commit | None) -> bool:
    is_new = commit and any(r.id == entity and r.state for r in commit.records)
    return bool(stored_size or is_new) and not (commit and entity in commit.destroyed)


def _accounts(address: str) -> list[str]:
    """A token's account comes before a guest's, so that no guest can take its mail."""
    if address.startswith(EXACTLY):
        return [address[1:]]
    return [prefix + address.removeprefix(":") for prefix in (TOKEN_PREFIX, GUEST_PREFIX)]
