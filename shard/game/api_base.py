"""What entities, services and the game object can all do, and how they name each other."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from types import FunctionType
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeAlias, Union

from shard.game.transaction import NO_TRANSACTION, Transaction
from shard.messages.channels import LINE_BYTES_PER_TICK, LINES_PER_TICK, MAX_LINE_BYTES, Line
from shard.messages.players import EXACTLY, GUEST_PREFIX, TOKEN_PREFIX
from shard.messages.storage import INSTANCES_OF, NOBODY, Mail, Purpose
from shard.player_names import MAX_ACCOUNT_NAME, name_fault
from shard.schema.class_caches import cleared_with_classes
from shard.schema.encoding import pack_untyped
from shard.schema.events import EventInstance
from shard.schema.handlers import Handler, handler_of, mark_of
from shard.schema.migrations import gives_way

if TYPE_CHECKING:
    from shard.game.entity import Entity
    from shard.game.stored_object import StoredObject

P = ParamSpec("P")

MAX_NAME = 100

_ID_LIMIT = 1 << 53
_message_handlers: dict[Callable[..., Any], Handler] = cleared_with_classes({})


@dataclass(frozen=True, slots=True)
class Named:
    """An address, from `Player.named` or `Service.named`."""

    kind: str
    """The service's class, or "" for a player."""
    name: str
    guest: bool | None = None
    """For a player: only the guest of this name, only the token's account, or either."""

    def __post_init__(self) -> None:
        # Normalising can lengthen it, and the result must be taken again by `named_at`.
        name = unicodedata.normalize("NFC", self.name) if isinstance(self.name, str) else self.name
        if not isinstance(name, str) or name_fault(name, MAX_ACCOUNT_NAME):
            name = checked_name(name, "a name that no player could log in with")
        object.__setattr__(self, "name", name[:])


_ACCOUNTS = {True: f"{EXACTLY}{GUEST_PREFIX}", False: f"{EXACTLY}{TOKEN_PREFIX}"}


def address_of(named: Named) -> str:
    """The address in the form that `Mail.name` holds."""
    return (f"{named.kind}:" if named.guest is None else _ACCOUNTS[bool(named.guest)]) + named.name


def named_at(address: str) -> Named:
    for guest, prefix in _ACCOUNTS.items():
        if address.startswith(prefix):
            return Named("", address.removeprefix(prefix), guest)
    kind, name = address.split(":", 1)
    return Named(kind, name)


Target: TypeAlias = Union[int, "StoredObject", Named]


class ApiBase:
    _current_transaction: Transaction = NO_TRANSACTION

    @property
    def now(self) -> float:
        """Game time in seconds. It stands still while the world is down."""
        return self._current_transaction.now

    @property
    def random(self) -> Random:
        """Randomness that follows from the world's seed."""
        return self._current_transaction.random

    def spawn(self, entity: "Entity") -> int:
        """Put a new entity anywhere, and return its id. By default it is on this one's map."""
        transaction = self._current_transaction
        transaction.context.check_room(len(transaction.spawns))
        spawned = transaction.context.build(entity, *transaction.whereabouts)
        if spawned.kind.is_player:
            raise ValueError("a Player comes from a login and cannot be spawned")
        if spawned.instance_id and transaction.id in transaction.context.logged_out:
            raise ValueError(
                "this player is logged out, and its instance may have closed; keep the gift in "
                'a property, or spawn it on another map, as in Loot(at=(1, 2), map="main")'
            )
        transaction.spawns.append(spawned)
        return spawned.id

    def send(
        self,
        target: Target,
        handler: Callable[Concatenate[Any, P], object],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> None:
        """Have `target`, wherever it is, run a `@message` method: once, and in the order sent."""
        post(self._current_transaction, target, handler, args, kwargs)

    def emit_to_group(self, group: str, event: str | EventInstance, /, **fields: Any) -> None:
        """Show an event to the client of each member of a group, wherever it is."""
        transaction, group = self._current_transaction, checked_name(group, "a group's name")
        entry = event_entry(transaction, event, fields)
        transaction.mail.append(Mail(transaction.id, NOBODY, "", entry, Purpose.EVENT, name=group))

    @gives_way
    def publish(self, channel: str, event: str | EventInstance, /, **fields: Any) -> None:
        """Show an event to the client of each player that is subscribed to a channel, at most once.

        It does not say who sent it, and costs this region the same for any number of listeners.
        """
        transaction, channel = self._current_transaction, checked_name(channel, "a channel's name")
        name, fields = transaction.context.events.checked(event, fields)
        published = transaction.published()
        entry = pack_untyped((NOBODY, name, fields), f"line {name!r}")
        if len(entry) > MAX_LINE_BYTES:
            raise ValueError(
                f"line {name!r} takes {len(entry)} bytes; the limit is {MAX_LINE_BYTES}"
            )
        size = published.size + len(entry)
        if len(published.lines) == LINES_PER_TICK or size > LINE_BYTES_PER_TICK:
            raise ValueError(
                f"one handler can publish {LINES_PER_TICK:,} lines and "
                f"{LINE_BYTES_PER_TICK:,} bytes at most; spread them over several ticks"
            )
        published.size = size
        published.lines.append(Line(transaction.id, channel, entry))


def post(
    transaction: Transaction,
    target: Target,
    handler: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Mail:
    checked = _message_handlers.get(handler) if type(handler) is FunctionType else None
    if checked is None:
        if mark_of(handler) != "message":
            raise TypeError(f"{handler!r} is not marked @message")
        function = getattr(handler, "__func__", handler)
        checked = _message_handlers[function] = handler_of(function)
    mail = Mail(transaction.id, NOBODY, checked.address, checked.pack_arguments(args, kwargs))
    if type(target) is int and 0 <= target < _ID_LIMIT:
        mail.target = target
    elif isinstance(target, Named):
        mail.name = address_of(target)
        if target.kind.startswith(INSTANCES_OF):  # its own is never a later one of that name
            zone, instance_id = transaction.own_instance
            mail.target = instance_id if zone == (target.kind[1:], target.name) else NOBODY
        if target.kind and mail.target == NOBODY:
            transaction.context.expect_service(target.kind, target.name)
    else:
        mail.target = entity_id(target)
    transaction.mail.append(mail)
    return mail


def event_entry(transaction: Transaction, event: object, fields: dict[str, Any]) -> bytes:
    name, fields = transaction.context.events.checked(event, fields)
    return pack_untyped((transaction.id, name, fields), f"event {name!r}")


def entity_id(value: object) -> int:
    if isinstance(value, ApiBase):
        return value._current_transaction.id
    if type(value) is not int or not 0 <= value < _ID_LIMIT:
        raise ValueError(f"{value!r:.80} is not an entity id")
    return value


def checked_name(name: object, what: str) -> str:
    if not (isinstance(name, str) and name.isprintable() and len(name) <= MAX_NAME):
        raise ValueError(f"{what} is up to {MAX_NAME} printable characters, not {name!r:.80}")
    return name[:]  # a plain str, whatever subclass it was
