"""The interface of everything that keeps state for an owned entity outside the entity itself.

State that only has to be stored needs none of this: add a field to `StoredState`. For any other,
derive the class that keeps it from `EntityPart`, and list it in `Region`. Handoffs, logins, logouts
and recovery then all take it along.
"""

from typing import NamedTuple

from shard.entities.owned import OwnedEntity


class Adoption(NamedTuple):
    """What a region knows of an entity's past when it adopts it. The defaults fit a login."""

    last_tick: int = -1
    """The last tick on which a region showed it."""
    pause: float = 0.0
    """For how many seconds an outage kept any region from running it."""
    last_run: float | None = None
    """In a recovery, the last time at which it can have run. A handoff stored it as it left."""
    packed: list[bytes] | None = None
    """What each part packed for it, if it came straight from its last owner."""


class EntityPart:
    def save(self, owned: OwnedEntity, new_owner: int | None) -> None:
        """It is being exported: put into it whatever has to be stored with it.

        It goes to the region `new_owner`, or it logs out if that is None.
        """

    def restore(self, owned: OwnedEntity, adoption: Adoption) -> None:
        """It has been loaded, and is not on the map yet. This is the inverse of `save`."""

    def pack(self, owned: OwnedEntity) -> bytes:
        """State that lets a new owner carry on without a gap. It is not stored, and may be lost."""
        return b""

    def unpack(self, owned: OwnedEntity, packed: bytes) -> None:
        """The inverse of `pack`. It runs after `place`, and only if something was packed."""

    def place(self, owned: OwnedEntity, adoption: Adoption) -> None:
        """It has been given a row in the table, after a spawn or an adoption."""

    def release(self, owned: OwnedEntity) -> None:
        """It has been exported or destroyed: forget it. It may never have been placed."""

    def resume_after(self, pause: float) -> None:
        """The whole region has stood still for so many seconds."""

    def check_invariants(self) -> None:
        """Assert what holds once game code has run. Only the simulation calls this."""
