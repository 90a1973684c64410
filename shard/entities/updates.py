"""What changed in one tick besides walking, as encoded frame entries by row."""

from collections import defaultdict


class Updates:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.changes: defaultdict[int, list[bytes]] = defaultdict(list)
        self.team_changes: defaultdict[int, list[bytes]] = defaultdict(list)
        self.edits: dict[int, list[bytes]] = {}
        """For some of the rows of `changes`: shorter entries, for clients that take edits."""
        self.team_edits: dict[int, list[bytes]] = {}
        self.events: defaultdict[int, list[bytes]] = defaultdict(list)
        self.landed: set[int] = set()
        """Rows whose teleport ended in this tick."""
        self.landed_ghosts: set[int] = set()
        self.corners: dict[int, list[tuple[float, float, float]]] = {}
        """The (time, x, y) at which a row began each leg that both began and ended in this tick."""
        self.late: dict[int, int] = {}
        """For a ghost whose events come from an earlier tick, that tick."""
        self.needs_state: set[int] = set()
        """Rows whose changes were missed, so that watchers need the whole state again."""
        self.visibility_changed: set[int] = set()
        """Owned rows whose visibility has changed."""
        # The rest is for the row's own client alone.
        self.views: dict[int, list[bytes]] = {}
        self.own_changes: defaultdict[int, list[bytes]] = defaultdict(list)
        self.own_events: dict[int, list[bytes]] = {}
        self.results: defaultdict[int, list[bytes]] = defaultdict(list)

    def restate(self, row: int) -> None:
        """Its watchers are to get its whole state, and none of its changes."""
        for by_row in (self.changes, self.team_changes, self.edits, self.team_edits):
            by_row.pop(row, None)
        self.needs_state.add(row)

    @property
    def jumped(self) -> set[int]:
        """The rows that may see quite other things than on the previous tick."""
        return self.landed | self.visibility_changed
