"""How a store tells that its database has lost commits, and what it then does.

That happens when a standby that lags is promoted, after a power cut, or when an older file is put
back. A database loses only the end of its history, and the store keeps no state to notice it by.
Instead each commit names what was last acknowledged to its region, and the store compares that with
the region's row. If something is missing, it starts a new generation in that same transaction:

- Every region's epoch moves into the new generation, which fences them all.
- Entity ids skip all that the lost history can have given out.
- World time is put forward if it has fallen behind the commit's tick.

A commit of an earlier generation is only fenced, so one loss starts one generation.
postgres/sql/rollback.sql does the same as sqlite/rollback.py.
"""

from cluster.store.interface import log
from shard.messages.storage import Commit, Fenced


def fenced_by_rollback(region: int, commit: Commit) -> Fenced:
    return Fenced(commit.epoch, f"the store has lost commits, so region {region} loads again")


def log_rollback(generation: int) -> None:
    log.error(
        "the database has lost commits that it had acknowledged, so every region loads again from "
        "what is left (generation %d)",
        generation,
    )
