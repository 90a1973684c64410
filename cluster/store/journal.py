"""A region's journal: what has changed in it since each entity's row was last written.

A commit appends one entry. An entity is its row, overlaid by the entries in order, and the entries
alone hold the mail that waits in the region. Rows catch up when an entity leaves, and in passes of
compaction, after which the entries from before the pass are deleted.
"""

import msgspec

from shard.messages.storage import Mail


class JournalEntry(msgspec.Struct, array_like=True, gc=False):
    """It is stored, so a new field goes last and has a default."""

    legs: dict[int, bytes]
    states: dict[int, bytes]
    gone: list[int]
    """Entities that have left the region or were destroyed. Earlier entries no longer apply."""
    mail: list[Mail]
    consumed: list[int]
    restates_mail: bool = False
    """`mail` is all that is waiting."""


pack_entry = msgspec.msgpack.Encoder().encode
unpack_entry = msgspec.msgpack.Decoder(JournalEntry).decode


class Overlay:
    """The sum of a region's entries."""

    def __init__(self) -> None:
        self.legs: dict[int, bytes] = {}
        self.states: dict[int, bytes] = {}
        """An entity with a state here also has a leg."""
        self.inbox: dict[int, Mail] = {}
        """By number, in the order of delivery."""

    def apply(self, entry: JournalEntry) -> None:
        self.legs |= entry.legs
        self.states |= entry.states
        for entity in entry.gone:
            self.forget(entity)
        if entry.restates_mail:
            self.inbox.clear()
        for number in entry.consumed:
            self.inbox.pop(number, None)
        for mail in entry.mail:
            self.inbox[mail.number] = mail

    def forget(self, entity: int) -> None:
        self.legs.pop(entity, None)
        self.states.pop(entity, None)
