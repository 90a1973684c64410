"""The object that stands for one open instance of a map."""

from collections.abc import Sequence
from typing import ClassVar

from shard.game.api_base import Named
from shard.game.stored_object import Service
from shard.game.walls import edit_walls
from shard.messages.storage import INSTANCES_OF
from shard.schema.handlers import message
from shard.schema.migrations import gives_way


class Instance(Service):
    """A service that exists for as long as its instance is open.

    Derive one for a map, and set `map`. Its `on_spawn` populates the instance, since whatever it
    spawns is there by default. Destroying it closes the instance.
    """

    map: ClassVar[str] = ""
    """The name of the instanced map that this class is for."""

    @classmethod
    def named(cls, name: str = "", *, map: str | None = None) -> Named:
        """The address of an instance. A message to one that is not open comes back undelivered."""
        return Named(f"{INSTANCES_OF}{cls.map if map is None else map}", name)

    @gives_way
    def set_walls(
        self,
        corner: Sequence[float],
        other_corner: Sequence[float],
        *,
        blocked: bool = True,
        layer: int = 0,
    ) -> None:
        """As an entity's `set_walls`, on a layer of this instance."""
        if type(layer) is not int or abs(layer) >= 1 << 63:
            raise ValueError(f"a layer is a whole number of up to 64 bits, not {layer!r:.80}")
        edit_walls(self._current_transaction, layer, corner, other_corner, blocked)

    @message
    def close(self) -> None:
        self.destroy()


class PlainInstance(Instance):
    """For a map that the game has no class for."""


# Classes are stored by name, and no class of a game can have this one.
PlainInstance.__name__ = "worldshard.Instance"
