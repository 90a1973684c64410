"""The cases in which every store refuses a region's request, and makes the region load again.

One is that the database has lost commits, which happens when a lagging standby is promoted, after a
power cut, or when an older file is put back. A database loses only the end of its history, and the
store keeps no state that would show the loss. Instead each commit names what was last acknowledged
to its region, and the store compares that with the region's row. If something is missing, it starts
a new generation in that same transaction:

- Every region's epoch moves into the new generation, which fences them all.
- Entity ids skip all that the lost history can have given out.
- World time is put forward if it has fallen behind the commit's tick.

A commit of an earlier generation is only fenced, so one loss starts one generation.
postgres/sql/rollback.sql does the same as sqlite/rollback.py.
"""

from cluster.store.interface import StoreRequest, log
from shard.messages.storage import Commit, Fenced, Open
from shard.region_map import RegionMap


class LiveRegions:
    """The regions of one map that may still commit."""

    def __init__(self, regions: RegionMap) -> None:
        self._live = regions.covers().keys()
        self.version = regions.version

    def proves_loss(self, commit: Commit) -> bool:
        """Whether this commit shows that commits were lost, whatever the region's row says."""
        return commit.saw_loss or commit.map_version > self.version

    def fence(self, request: StoreRequest) -> Fenced | None:
        region, message = request
        if isinstance(message, Commit) and self.proves_loss(message):
            return None  # the map may be out of date, and the database must start a generation
        if isinstance(message, Open | Commit) and region not in self._live:
            epoch = message.epoch if isinstance(message, Commit) else 0
            return Fenced(epoch, f"region {region} has retired")
        if isinstance(message, Commit) and any(
            r.owner is not None and r.owner not in self._live for r in message.records
        ):
            reason = f"region {region} handed over to one that has retired"
            return Fenced(message.epoch, reason, message.tick)
        return None


def taken_over(region: int, commit: Commit) -> Fenced:
    return Fenced(commit.epoch, f"another process has taken region {region} over")


def not_owned(region: int, commit: Commit) -> Fenced:
    return Fenced(commit.epoch, f"region {region} wrote an entity or mail that is not its own")


def unstorable(request: StoreRequest, reason: object) -> Fenced | None:
    """Log a request that cannot be stored. Fence a commit's region, which would retry for ever."""
    region, message = request
    log.error("refused a %s that cannot be stored: %s", type(message).__name__, reason)
    if isinstance(message, Commit):
        return Fenced(message.epoch, f"region {region} made a commit that cannot be stored")
    return None


def fenced_by_rollback(region: int, commit: Commit) -> Fenced:
    return Fenced(commit.epoch, f"the store has lost commits, so region {region} loads again")


def log_rollback(generation: int) -> None:
    log.error(
        "the database has lost commits that it had acknowledged, so every region loads again from "
        "what is left (generation %d)",
        generation,
    )
