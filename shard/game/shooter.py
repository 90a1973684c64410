"""The part of the entity API that judges what a shot or a swing hits."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from shard.game.api_base import entity_id
from shard.game.walker import Walker, point_of
from shard.game.watcher import Watcher
from shard.schema.migrations import gives_way

E = TypeVar("E", bound="Shooter")


class Shooter(Watcher, Walker):
    if TYPE_CHECKING:
        hit_radius: float = 0.0
    else:

        @gives_way
        @property
        def hit_radius(self):
            """The radius of its circle for rays and cones.

            Set it in the class, or declare it as a property to give each entity its own.
            """
            return 0.0

    @gives_way
    def along_ray(
        self, kind: type[E], to: "Walker | Sequence[float]", *, rewind: bool = False
    ) -> list[E]:
        """The entities of a class that the line from here to `to` touches before its first wall.

        They are in the order in which it meets them. With `rewind` in a command, they are where
        the command's client was drawing them, and that is their `position`.
        """
        return _in_cone(self, kind, to, 0.0, rewind)

    @gives_way
    def in_cone(
        self, kind: type[E], to: "Walker | Sequence[float]", angle: float, *, rewind: bool = False
    ) -> list[E]:
        """Like `along_ray`, for a cone that reaches to `to` and is `angle` radians wide in all."""
        if not 0 <= angle <= math.tau:
            raise ValueError(f"a cone's angle is from 0 to 2 pi radians, not {angle}")
        return _in_cone(self, kind, to, float(angle), rewind)

    @gives_way
    def rewound_position(self, other: "int | Shooter") -> tuple[float, float] | None:
        """Where the running command's client was drawing an entity.

        None if a query with `rewind` could not find it, as when it has teleported since then.
        """
        transaction = self._current_transaction
        return transaction.context.hits.rewound_position(transaction.owned, entity_id(other))


def _in_cone(
    entity: Shooter, kind: type[E], to: Walker | Sequence[float], angle: float, rewind: bool
) -> list[E]:
    transaction = entity._current_transaction
    hits, owned = transaction.context.hits, transaction.owned
    return hits.in_cone(owned, kind, point_of(to), angle, rewind, transaction.staged)
