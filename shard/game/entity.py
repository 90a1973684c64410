"""The classes that a game's entities derive from."""

from collections.abc import Sequence
from dataclasses import InitVar
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field

from shard.bandwidth import MIN_BUDGET
from shard.game.api_base import Named, checked_name, event_entry
from shard.game.shooter import Shooter
from shard.game.watcher import Number
from shard.schema.events import EventInstance
from shard.schema.migrations import gives_way
from shard.schema.properties import server
from shard.views import View

MAX_CHANNELS = 64


class Entity(Shooter):
    """Anything on the map. Its state is its declared properties, and it changes only itself.

    `Wolf(at=(x, y), hp=3)` describes one for `spawn`, which may also be given a `facing`, a `map`
    and an `instance`. A subclass can give any inherited property a new default
    (`speed = 2.0`), or declare it again to change who is shown it.
    """

    first_view: ClassVar[View | None] = None
    """The view that it is spawned with. Without one, only a player has any: the world's."""

    if TYPE_CHECKING:
        at: InitVar[Sequence[float]]
    else:

        def __init__(self, *, at, **props):
            vars(self)["_blueprint"] = at, props

    def emit(self, event: str | EventInstance, /, **fields: Any) -> None:
        """Show an event to this entity's client and to the clients that see it, at most once.

        It is an instance of an `@event` class, or a name with its fields. After a `teleport`, it
        is shown to those that see the entity where it lands.
        """
        transaction = self._current_transaction
        staged, teleporting = transaction.stage(), transaction.leg.start > transaction.now
        events = staged.held_events if teleporting else staged.events
        events.append(event_entry(transaction, event, fields))


class Player(Entity):
    """An entity that a client plays. It has the world's ordinary view and can have commands."""

    steers_camera: bool | None = server(None)
    """Whether its client may move its camera. None leaves that to the world file."""
    full_rate_radius: Annotated[float, Field(ge=0)] | None = server(None)
    """This and the next two limit what its client is sent. None takes `[bandwidth]`, 0 is off."""
    max_visible: Number | None = server(None)
    bytes_per_second: Literal[0] | Annotated[int, Field(ge=MIN_BUDGET, lt=1 << 31)] | None = server(
        None
    )

    @staticmethod
    def named(name: str, *, guest: bool | None = None) -> Named:
        """The address of the player that logs in by this name.

        Unless `guest` says which, it is the token's account if there is one, and else the guest.
        """
        return Named("", name, guest)

    @property
    def connected(self) -> bool:
        return self._current_transaction.connected

    def emit_to_owner(self, event: str | EventInstance, /, **fields: Any) -> None:
        """Show an event to this player's client alone."""
        transaction = self._current_transaction
        transaction.stage().own_events.append(event_entry(transaction, event, fields))

    if TYPE_CHECKING:  # a checker takes no decorator on top of `property`

        @property
        def channels(self) -> tuple[str, ...]: ...

        @property
        def round_trip(self) -> float: ...

    else:

        @gives_way
        @property
        def round_trip(self):
            """The seconds from its gateway to its client and back, or 0 until that is measured.

            A client can make it longer than it is, but not shorter.
            """
            transaction = self._current_transaction
            return transaction.context.round_trips.of(transaction.owned)

        @gives_way
        @property
        def channels(self):
            """Those that it is subscribed to, oldest first."""
            return tuple(self._current_transaction.latest.channels or ())

    @gives_way
    def subscribe(self, channel: str) -> None:
        """Have its client sent what is published on a channel from this tick on.

        It stays subscribed through logouts. Nobody else is shown that it is.
        """
        transaction, channel = self._current_transaction, checked_name(channel, "a channel's name")
        if channel not in (current := transaction.latest.channels or {}):
            if len(current) == MAX_CHANNELS:
                raise ValueError(f"a player can be subscribed to {MAX_CHANNELS} channels at most")
            # To leave a channel and join it again in one handler leaves no gap.
            since = (transaction.owned.channels or {}).get(channel, transaction.now)
            transaction.stage().channels = current | {channel: since}

    @gives_way
    def unsubscribe(self, channel: str) -> None:
        """From this tick on, its client is sent nothing of the channel, whenever published."""
        transaction, channel = self._current_transaction, checked_name(channel, "a channel's name")
        if channel in (current := transaction.latest.channels or {}):
            transaction.stage().channels = {c: t for c, t in current.items() if c != channel}

    @gives_way
    def allow_steering(self, allowed: bool | None) -> None:
        """Say whether its client may steer it. None leaves that to `movement.direct`, as at first.

        To root it and still let it turn, set `speed` to 0.
        """
        self._current_transaction.stage().may_steer = None if allowed is None else bool(allowed)

    def kick(self, reason: str = "") -> None:
        """End its session and log it out after this tick. No more of its client's input runs.

        To ban it, also refuse it in `admit`.
        """
        self._current_transaction.stage().kick = str(reason)

    def on_move(self, x: float, y: float) -> None:
        """Its client asks to walk there. Override it to veto the move, or to `navigate_to`."""
        self.move_to(x, y)

    def on_join(self) -> None:
        """Runs at each login, the first included, even if an older one still had the player.

        A player who was logged out is unseen until then, and its mail and timers come after it.
        """

    def on_disconnect(self) -> None:
        """Its connection is lost. It stays on the map for the grace period."""

    def on_reconnect(self) -> None:
        """Its client has resumed after `on_disconnect`."""

    def on_logout(self) -> None:
        """It is about to leave the map, and keeps its state until its next login."""
