"""The stored region map, and the regions that come and go with it."""

from msgspec.structs import replace

from cluster.store import statements as sql
from cluster.store.format import pack_mail, pack_map
from cluster.store.limits import NOTICE_TICKS
from cluster.store.logic.groups import Memberships
from cluster.store.logic.plan import Plan
from cluster.store.logic.region_state import RegionState
from shard.messages.map_changes import CurrentMap
from shard.messages.storage import EPOCHS_PER_GENERATION, generation_of
from shard.region_map import RegionMap


def current_map(plan: Plan) -> CurrentMap:
    world, [(epoch, least, most)] = plan.world, plan.read(sql.PROGRESS)
    settled = least == most == world.regions.version
    return CurrentMap(world.regions, settled, world.goal, generation_of(epoch))


def change_map(plan: Plan, wanted: RegionMap, tick: int) -> None:
    """Plan to store `wanted`, if it may follow the stored map."""
    world, current = plan.world, current_map(plan)
    if wanted.version != world.regions.version + 1 or not current.settled:
        return
    new = replace(wanted, previous=world.regions.root, since=tick + NOTICE_TICKS)
    plan.write(sql.CHANGE_WORLD, world.changes, pack_map(new), world.origin)
    for region in sorted(new.covers.keys() - world.live):
        plan.write(sql.ADD_REGION, region, current.generation * EPOCHS_PER_GENERATION, tick)
    groups, retired = Memberships(plan), sorted(world.live - new.covers.keys())
    for query in (sql.REGION, sql.JOURNAL, sql.OWNED):
        plan.want(query, retired)
    for region in retired:
        _retire(plan, groups, region, min(new.bounds), tick)
    groups.write()


def _retire(plan: Plan, groups: Memberships, region: int, successor: int, tick: int) -> None:
    """Hand over what the region still owns, which is off the map: mostly services.

    Deleting its row waits for every commit that is its own or hands something to it. If one of
    those has changed what was read here, the plan fails.
    """
    state = RegionState(region, plan.read(sql.REGION, region)[0], plan.read(sql.JOURNAL, region))
    plan.write(sql.DELETE_REGION, region)
    plan.write(sql.NO_LATER_ENTRY, region, state.last_entry)
    plan.write(sql.TRIM, region, -1, state.last_entry)
    state.write_rows(plan, state.legs)
    for entity, _, group_count in sorted(plan.read(sql.OWNED, region)):
        plan.write(sql.ASSIGN, entity, region, successor, tick)
        if group_count:
            groups.place(entity, successor, tick)
    plan.write(sql.OWNS_NOTHING, region)
    plan.write(sql.PASS_ON_MAIL, region, successor)
    for mail in state.inbox.values():
        plan.write(sql.POST_INBOX, mail.target, successor, pack_mail(mail))
    plan.write(sql.DELETE_LINKS, region)
