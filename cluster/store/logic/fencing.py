"""The cases in which the store refuses a region's commit, and makes the region load again.

One is that the database has lost commits, which happens when a lagging standby is promoted, after a
power cut, or when an older file is put back. A database loses only the end of its history, and
holds nothing that would show the loss. Instead each commit names what was last acknowledged to its
region, and a writer compares that with the region's row. If something is missing, whichever writer
sees that starts a new generation:

- Every region's epoch moves into the new generation, which fences them all.
- Entity ids skip all that the lost history can have given out.
- World time is put forward if it has fallen behind the commit's tick.

A commit of an earlier generation is only fenced, so one loss starts one generation.
"""

from cluster.store import limits
from cluster.store import statements as sql
from cluster.store.format import pack_map
from cluster.store.interface import log
from cluster.store.logic.plan import Plan, WorldRow
from cluster.store.logic.region_state import RegionState
from shard.messages.storage import EPOCHS_PER_GENERATION, Commit, Fenced, generation_of


def is_plainly_valid(commit: Commit, state: RegionState, world: WorldRow) -> bool:
    """Whether what this writer remembers accepts the commit. If not, it has to look again."""
    last = commit.acknowledged
    return (
        commit.epoch == state.epoch
        and not (commit.saw_loss or commit.map_version > world.regions.version)
        and (last is None or (last.tick <= state.tick and last.nonce == state.nonce))
        and (last is None or not last.ids_end)
        and not _hands_to_retired(commit, world)
    )


def refusal(plan: Plan, region: int, commit: Commit, now: float) -> Fenced | None:
    """Judge a commit by the database itself. `plan` is empty, and its world has just been read."""
    world, last = plan.world, commit.acknowledged
    is_lost = commit.saw_loss or commit.map_version > world.regions.version
    if not is_lost:
        if region not in world.live:
            return Fenced.for_retired(region, commit.epoch)
        if _hands_to_retired(commit, world):
            reason = f"region {region} handed over to one that has retired"
            return Fenced(commit.epoch, reason, commit.tick)
        if not (rows := plan.read(sql.REGION, region)):
            return Fenced.for_retired(region, commit.epoch)
        [(epoch, nonce, tick, _)] = rows
        is_lost = commit.epoch > epoch or generation_of(commit.epoch) < generation_of(epoch)
        if last is not None:
            is_lost |= last.tick > tick or last.ids_end > world.next_id
            is_lost |= commit.epoch == epoch and last.nonce != nonce
        if not is_lost:
            taken_over = Fenced(commit.epoch, f"another process has taken region {region} over")
            return None if commit.epoch == epoch else taken_over
    _start_generation(plan, generation_of(commit.epoch) + 1, commit.tick - world.tick(now))
    return Fenced(commit.epoch, f"the store has lost commits, so region {region} loads again")


def _hands_to_retired(commit: Commit, world: WorldRow) -> bool:
    return not {record.owner for record in commit.records} - {None} <= world.live


def _start_generation(plan: Plan, generation: int, ticks_behind: int) -> None:
    world, [(epoch, _, _)] = plan.world, plan.read(sql.PROGRESS)
    if generation <= generation_of(epoch):
        return
    origin = world.origin - max(ticks_behind, 0) / world.tick_rate
    plan.write(sql.CHANGE_WORLD, world.changes, pack_map(world.regions), origin)
    plan.take_ids((generation - generation_of(epoch)) * limits.IDS_PER_GENERATION)
    plan.write(sql.FENCE_ALL, generation * EPOCHS_PER_GENERATION)
    plan.commit()
    world.refresh()
    log.error(
        "the database has lost commits that it had acknowledged, so every region loads again from "
        "what is left (generation %d)",
        generation,
    )
