"""The part of the entity API that decides what an entity sees, and who sees it."""

import operator
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import Field

from shard.cameras import Camera, checked_camera, held_on_map
from shard.entities.owned import Trap
from shard.game.api_base import checked_name, entity_id
from shard.game.stored_object import StoredObject
from shard.region_map import Rect
from shard.schema.handlers import own_function
from shard.schema.properties import server
from shard.views import Extent, Shape, View

MAX_GROUPS = 32
MAX_REVEALS = 256
MAX_TRAPS = 16

_ALL = 1 << 62

E = TypeVar("E", bound="Watcher")

Number = Annotated[int, Field(ge=0, lt=1 << 31)]
Mask = Annotated[int, Field(ge=0, lt=1 << 32)]


class Watcher(StoredObject):
    layer: Number = server(0)
    """Entities on different layers never see each other."""
    seen: bool = server(True)
    """If false, nobody sees it: it only watches."""
    stealth: Mask = server(0)
    """A watcher needs each of these bits in its `detection`, unless it is of the same team."""
    detection: Mask = server(0)
    team: Number = server(0)
    """0 is no team."""

    @property
    def view(self) -> View | None:
        return self._current_transaction.latest.view

    def set_view(
        self,
        radius: Extent | None = None,
        leave_radius: Extent | None = None,
        shape: Shape | None = None,
        *,
        nearest: int | None = None,
    ) -> None:
        """See within `radius`, or everything with the shape "all".

        It keeps its shape and its `nearest` unless they are given. Whatever goes beyond the world's
        ordinary view takes effect a tick later.
        """
        transaction = self._current_transaction
        settings = transaction.context.settings
        old = transaction.latest.view or settings.view
        kept = "circle" if old.shape == "all" else old.shape
        view = View(
            radius, leave_radius, shape or kept, old.nearest if nearest is None else nearest
        )
        transaction.stage().view = settings.allowed(view)

    def clear_view(self) -> None:
        self._current_transaction.stage().view = None

    def sees(self, target: "int | Watcher") -> bool:
        """Whether `target` was in this entity's view on the previous tick."""
        entity = target.id if isinstance(target, Watcher) else target
        transaction = self._current_transaction
        return transaction.context.queries.sees(transaction.owned, entity)

    def reveal_to(self, watcher: "int | Watcher") -> None:
        """Let one entity see this one whatever its stealth."""
        staged, watcher = self._current_transaction.stage(), entity_id(watcher)
        if watcher not in (*staged.revealed_to, self.id):
            if len(staged.revealed_to) == MAX_REVEALS:
                raise ValueError(f"an entity can be revealed to {MAX_REVEALS} others at most")
            staged.revealed_to += (watcher,)

    def conceal_from(self, watcher: "int | Watcher") -> None:
        watcher = entity_id(watcher)
        staged = self._current_transaction.stage()
        staged.revealed_to = tuple(w for w in staged.revealed_to if w != watcher)

    @property
    def groups(self) -> tuple[str, ...]:
        return self._current_transaction.latest.groups

    def join_group(self, group: str) -> None:
        """From the next tick, see and be seen by the group's members at any distance."""
        staged, group = self._current_transaction.stage(), checked_name(group, "a group's name")
        if group not in staged.groups:
            if len(staged.groups) == MAX_GROUPS:
                raise ValueError(f"an entity can be in {MAX_GROUPS} groups at most")
            staged.groups += (group,)

    def leave_group(self, group: str) -> None:
        staged = self._current_transaction.stage()
        staged.groups = tuple(g for g in staged.groups if g != group)

    @property
    def camera(self) -> Camera | None:
        return self._current_transaction.latest.camera

    def set_camera(self, x: float, y: float, half_width: float, half_depth: float) -> None:
        """From the next tick, also see what is in this rectangle. No client's limit applies."""
        size = self._current_transaction.map
        camera = checked_camera(Camera(x, y, half_width, half_depth))
        camera = held_on_map(camera, size.width, size.height)
        self._current_transaction.stage().camera = camera

    def clear_camera(self) -> None:
        self._current_transaction.stage().camera = None

    @property
    def watched(self) -> bool:
        """Whether some player saw it two ticks ago, which is when every shard knows."""
        return self._current_transaction.watched

    def set_trap(
        self,
        radius: float,
        enter: Callable[[Any], object] | None = None,
        leave: Callable[[Any], object] | None = None,
    ) -> int:
        """Run its own methods for whoever comes within `radius` or goes, whatever their stealth.

        Each runs for the classes that its argument is annotated with. Return the trap's number.
        """
        transaction = self._current_transaction
        staged, limit = transaction.stage(), min(transaction.context.settings.view.reach, 1e9)
        if not 0 <= radius <= limit:
            raise ValueError(
                f"a trap reaches from 0 to the world's leave radius, {limit:g}, not {radius}"
            )
        if enter is None and leave is None:
            raise TypeError("a trap needs a method for enter=, for leave= or for both")
        if len(staged.traps) == MAX_TRAPS:
            raise ValueError(f"an entity can have {MAX_TRAPS} traps at most")
        for method in filter(None, (enter, leave)):
            transaction.owned.kind.hook_classes(own_function(type(self), method))
        names = (method.__name__ if method else None for method in (enter, leave))
        staged.traps += (Trap(staged.new_number(), float(radius), *names),)
        return staged.traps[-1].number

    def nearby(
        self, kind: type[E], radius: float | None = None, limit: int | None = None
    ) -> list[E]:
        """The entities of a class within `radius`, nearest first, whatever their stealth.

        A query keeps to its own layer. The default radius is the world's leave radius. It may be
        as large as this entity's own, if that is larger.
        """
        limit = _ALL if limit is None else min(operator.index(limit), _ALL)
        if limit < 0:
            raise ValueError(f"cannot find {limit} entities")
        transaction = self._current_transaction
        queries = transaction.context.queries
        return queries.nearby(transaction.owned, radius, kind, limit, transaction.staged)

    def nearest(self, kind: type[E], radius: float | None = None) -> E | None:
        """The first of `nearby`."""
        transaction = self._current_transaction
        queries = transaction.context.queries
        found = queries.nearby(transaction.owned, radius, kind, 1, transaction.staged)
        return found[0] if found else None

    def in_rectangle(
        self, kind: type[E], low: tuple[float, float], high: tuple[float, float]
    ) -> list[E]:
        """Like `nearby`, between two corners and in order of id."""
        try:
            area = Rect(*low, *high)
        except TypeError:
            given = f"{low!r:.40} and {high!r:.40}"
            raise TypeError(f"a rectangle's corners are points (x, y), not {given}") from None
        transaction = self._current_transaction
        queries = transaction.context.queries
        return queries.in_rectangle(transaction.owned, area, kind, transaction.staged)

    def find(self, kind: type[E], entity: "int | Watcher") -> E | None:
        """The entity with this id, if `nearby` would find it with the largest radius allowed."""
        entity = entity.id if isinstance(entity, Watcher) else entity
        transaction = self._current_transaction
        found: E | None = transaction.context.queries.find(transaction.owned, entity, kind)
        return found

    def on_enter(self, other: Any) -> None:
        """`other` has come into its view. Annotate it with the classes to run for."""

    def on_leave(self, other: Any) -> None:
        """`other` has left its view. All it still shows is its id, its class and `destroyed`."""

    def on_watched(self) -> None:
        """Some player sees it, and none did."""

    def on_unwatched(self) -> None:
        """No player sees it any more."""
