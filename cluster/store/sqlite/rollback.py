"""Finds that commits were lost, and starts a new generation. See ../fencing.py."""

import sqlite3

from cluster.store import limits
from shard.messages.storage import EPOCHS_PER_GENERATION, Commit, generation_of


def stored_generation(db: sqlite3.Connection) -> int:
    [(epoch,)] = db.execute("SELECT max(epoch) FROM regions")
    return generation_of(epoch)


def contradicts(
    db: sqlite3.Connection, commit: Commit, epoch: int, nonce: bytes | None, tick: int
) -> bool:
    """Whether the store once acknowledged something to the region that it does not have now."""
    last = commit.acknowledged
    if commit.epoch > epoch or last is None:
        return commit.epoch > epoch
    if last.tick > tick or (commit.epoch == epoch and last.nonce != nonce):
        return True
    return last.ids_end > 0 and last.ids_end > db.execute("SELECT next_id FROM world").fetchone()[0]


def start_generation(db: sqlite3.Connection, generation: int, ticks_behind: int) -> None:
    skipped = (generation - stored_generation(db)) * limits.IDS_PER_GENERATION
    db.execute("UPDATE regions SET epoch = ?, nonce = NULL", (generation * EPOCHS_PER_GENERATION,))
    db.execute(
        "UPDATE world SET next_id = next_id + ?, origin = origin - ? / tick_rate",
        (skipped, ticks_behind),
    )
