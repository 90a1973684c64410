"""What entities and services share: stored properties, requests, timers and destruction."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Concatenate, TypeVar, dataclass_transform, overload

from shard.entities.owned import Timer
from shard.game.api_base import ApiBase, Named, P, Target, address_of, entity_id, post
from shard.game.pending import Pending
from shard.game.tasks import Task
from shard.game.transaction import NO_TRANSACTION, EntityTransaction
from shard.messages.storage import NAME_OF, NOBODY, Mail, Purpose
from shard.schema.handlers import own_handler
from shard.schema.migrations import all_names, gives_way
from shard.schema.properties import Property
from shard.schema.tables import TableDeclaration

if TYPE_CHECKING:
    from shard.game.game import Game

R = TypeVar("R")

MIN_PERIOD = 0.001
MAX_DELAY = 1e9
MAX_TIMERS = 256

_DESCRIPTORS = Property, property, TableDeclaration


@dataclass(frozen=True, slots=True)
class Undelivered:
    """A message that had no effect: it could not be delivered, or its handler raised.

    A reply whose asker is gone has the name "reply" and one argument, "value".
    """

    target: int | Named
    name: str
    arguments: Mapping[str, Any]
    reason: str


@dataclass_transform(kw_only_default=True, eq_default=False)  # types `Wolf(at=..., hp=...)`
class StoredObject(ApiBase):
    _current_transaction: EntityTransaction = NO_TRANSACTION

    schema_version: ClassVar[int] = 0
    """Raise it when stored properties need `migrate`."""

    @classmethod
    def migrate(cls, props: dict[str, Any], version: int) -> None:
        """Change properties that were stored under `version`, in place, to fit `version + 1`."""

    def __init_subclass__(cls) -> None:
        for name, value in list(vars(cls).items()):
            inherited = getattr(super(cls, cls), name, None)
            if isinstance(inherited, Property) and not isinstance(value, Property):
                redeclared = Property(inherited.audience, value, inherited.formerly)
                setattr(cls, name, redeclared)
                redeclared.__set_name__(cls, name)

    if TYPE_CHECKING:
        game: ClassVar[Game]
        """The game object. Annotate `game: ClassVar[MyGame]` to give it its own type."""
    else:  # a checker that saw `__setattr__` would take any name for an attribute

        @property
        def game(self):
            return self._current_transaction.game

        def __setattr__(self, name, value):
            member = getattr(type(self), name, None)
            if not isinstance(member, _DESCRIPTORS):
                raise AttributeError(
                    f"{type(self).__name__}.{name} would not be stored; "
                    "declare it with public(), team(), owner() or server()"
                )
            member.__set__(self, value)

    def __eq__(self, other: object) -> bool:
        if not (isinstance(other, StoredObject) and _is_live(self) and _is_live(other)):
            return self is other
        return self.id == other.id

    def __hash__(self) -> int:
        return hash(self.id) if _is_live(self) else id(self)

    def __repr__(self) -> str:
        number = f" {self.id}" if _is_live(self) else ""
        return f"<{type(self).__name__}{number}>"

    @property
    def id(self) -> int:
        return self._current_transaction.id

    @property
    def sender(self) -> int:
        """The id of whoever sent the message or reply that is being handled. The game's is 0."""
        if self._current_transaction.sender is None:
            raise RuntimeError("only a message has a sender")
        return self._current_transaction.sender

    @property
    def destroyed(self) -> bool:
        return self._current_transaction.destroyed

    @overload
    def ask(
        self,
        target: Target,
        handler: Callable[Concatenate[Any, P], Pending[R]],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Pending[R]: ...
    @overload
    def ask(
        self,
        target: Target,
        handler: Callable[Concatenate[Any, P], R],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Pending[R]: ...
    def ask(
        self, target: Target, handler: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Pending[Any]:
        """Like `send`, but what the handler returns comes back. A logged-out player refuses."""
        request = post(self._current_transaction, target, handler, args, kwargs)
        request.purpose = Purpose.REQUEST
        return Pending(self._current_transaction, request)

    def ask_player_id(self, name: str, *, guest: bool | None = None) -> Pending[int | None]:
        """Ask for the id of the player that logs in by this name, be it online or not."""
        return _look_up(self, address_of(Named("", name, guest)))

    @gives_way
    def ask_player_name(self, id: int) -> Pending[str | None]:
        """Ask for the name that this player logs in by, be it online or not.

        The reply is None if the id is not a player's. The player's region is not involved.
        """
        return _look_up(self, f"{NAME_OF}{entity_id(id)}")

    @gives_way
    def run_task(self, task: Task[R], /, *args: Any, **kwargs: Any) -> Pending[R]:
        """Have a worker run a `@task` function once this handler is stored. Its result comes back.

        Leave out its `key`. `otherwise` runs if it raises `Refused`, or if its last try fails.
        """
        if not isinstance(task, Task):
            raise TypeError(f"{task!r} is not marked @task")
        transaction, arguments = (
            self._current_transaction,
            task.handler.pack_arguments(args, kwargs),
        )
        request = transaction.context.new_task(self.id, task.handler, arguments)
        transaction.mail.append(request)
        return Pending(transaction, request)

    def after(
        self, seconds: float, method: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs
    ) -> int:
        """Run one of its own methods once, later. Return the timer's number."""
        return _set_timer(self._current_transaction, seconds, None, method, args, kwargs)

    def every(
        self, seconds: float, method: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs
    ) -> int:
        """Run one of its own methods again and again. Return the timer's number.

        A player keeps its timers while it is logged out, so start them in `on_spawn`.
        """
        if not seconds >= MIN_PERIOD:
            raise ValueError(f"a timer's period is at least {MIN_PERIOD} seconds, not {seconds}")
        return _set_timer(self._current_transaction, seconds, float(seconds), method, args, kwargs)

    def cancel(self, which: int | Callable[..., object]) -> None:
        """End the timer or trap with this number, or all of them that run this method."""
        staged = self._current_transaction.stage()
        key = which.__name__ if callable(which) else int(which)
        staged.timers = tuple(t for t in staged.timers if key not in (t.number, t.method))
        staged.traps = tuple(t for t in staged.traps if key not in (t.number, t.enter, t.leave))

    def destroy(self) -> None:
        """Leave the world for good when this handler returns."""
        self._current_transaction.destroyed = True

    def on_spawn(self) -> None:
        """Runs once, before anyone sees it and before its first message."""

    def on_destroy(self) -> None:
        """Runs at the end of the handler that called `destroy`, and as a part of it."""

    def on_undelivered(self, message: Undelivered) -> None:
        """A message that it sent has come back."""


class Service(StoredObject):
    """Has a name and no place: a guild, an auction house. Its first message creates it."""

    @classmethod
    def named(cls, name: str = "") -> Named:
        return Named(all_names(cls)[0], name)  # the store knows it by its first name

    @property
    def name(self) -> str:
        return str(self._current_transaction.read("name"))


def _look_up(asker: StoredObject, name: str) -> Pending[Any]:
    lookup = Mail(asker.id, NOBODY, "", b"", Purpose.LOOKUP, name=name)
    asker._current_transaction.mail.append(lookup)
    return Pending(asker._current_transaction, lookup)


def _is_live(stored: StoredObject) -> bool:
    return stored._current_transaction is not NO_TRANSACTION


def _set_timer(
    transaction: EntityTransaction,
    seconds: float,
    period: float | None,
    method: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> int:
    packed = own_handler(transaction.owned.kind.cls, method).pack_arguments(args, kwargs)
    if not 0 <= seconds <= MAX_DELAY:
        raise ValueError(f"a timer cannot be set {seconds} seconds ahead")
    staged = transaction.stage()
    if len(staged.timers) == MAX_TIMERS:
        raise ValueError(f"an entity can have {MAX_TIMERS} timers at most")
    number, due = staged.new_number(), transaction.now + float(seconds)
    staged.timers += (Timer(number, due, period, method.__name__, packed),)
    return number
