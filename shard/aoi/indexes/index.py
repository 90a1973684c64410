"""What a space asks of its index.

An index only narrows down which pairs to look at. It may name a pair needlessly or twice, since
`Relations` judges each one exactly. So every index gives the same events.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from shard.aoi.containers.memory import Ids, Slots


class Neighbourhoods(NamedTuple):
    """The neighbours of `slots[i]` are `others[bounds[i]:bounds[i + 1]]`, each named once."""

    slots: Slots
    bounds: Ids
    others: Slots


class Index(Protocol):
    def advance(self) -> Slots:
        """Catch up with the changed entities, and return suspects: rows of (watcher, target).

        Whenever a target has crossed the edge of a watcher's box, either the pair is a suspect or
        one of the two is uprooted. The index may uproot any changed entity, and no suspect is.
        Pairs on different layers need not be named, and of two entities with the same reach only
        the row that has the lower slot first. The caller may overwrite the rows.
        """

    def neighbourhoods(self, slots: Slots) -> Iterator[Neighbourhoods]:
        """For each slot, at least everyone of its layer in its box or in whose box it is.

        A slot may be empty, or unchanged. Each batch is valid until the next one is asked for.
        """
