"""The checks of maps, instances and walls."""

import math
from collections import Counter, defaultdict
from functools import lru_cache

CELL = 2
WALL_DELAY = 3
DOORS = (41.25, 55), (61.25, 55), (101.25, 55)
"""Every map but `main` is a row of rooms, with a door that shuts between each two. These are the
middles of the doors. A room sees through one door at most."""


def instances_are_populated_once(trace, logs):
    keepers = Counter(e.props["vault"] for e in trace.stored if e.kind == "Keeper")
    for vault in sorted(keepers.keys() | {e.id for e in trace.stored if e.kind == "Vault"}):
        if keepers[vault] != 1:
            yield f"the instance {vault} was populated {keepers[vault]} times"


def only_open_instances_hold_entities(trace, logs):
    are_open = {e.props["name"] for e in trace.stored if e.kind == "Vault"}
    zones = {e: body.zone for commit in trace.history for e, body in commit.bodies.items()}
    played = {zones[e.id][1] for e in trace.stored if e.id in zones and "bag" in e.props}
    held = {zones[e.id][1] for e in trace.stored if e.id in zones}
    yield from (f"the closed instance {name} holds entities" for name in held - are_open - {None})
    yield from (f"the instance {name} is open without players" for name in are_open - played)


def nothing_is_seen_from_another_map(trace, logs):
    """A ghost may be out of date in a fault, so it counts wherever its entity has ever been."""
    zone_at, visited = {}, defaultdict(set)
    for commit in trace.history:
        for entity, body in commit.bodies.items():
            zone_at[entity, commit.tick] = body.zone
            visited[entity].add(body.zone)
    for session, frame in ((s, f) for s in trace.sessions for f in s.frames):
        if (session.entity, frame.tick) in trace.last_frames:
            continue
        own = zone_at.get((session.entity, frame.tick))
        for entity in frame.latest.keys() & visited.keys():
            if own and own not in visited[entity]:
                yield f"{session.name} saw {entity} from {own} on tick {frame.tick}"


def walls_are_as_built(trace, logs):
    """A region must know the edits that were stored before its previous commit.

    If those are all that are due, and no region's clock has run ahead, its walls are exact.
    """
    edits, previous = _edits(trace), {}
    for place, commit in enumerate(trace.history):
        known_until, earlier = previous.get(commit.region, (0, None))
        previous[commit.region] = place, commit
        if earlier is None or earlier.epoch != commit.epoch:
            continue
        for zone, rows in commit.walls.items():
            vault, _ = commit.vaults.get(zone, (None, ""))
            if zone[1] and (vault is None or vault != earlier.vaults.get(zone, [None])[0]):
                continue
            theirs = edits[vault or zone[0]]
            due = {e: at for e, at in theirs.items() if e[0] + WALL_DELAY <= commit.tick}
            is_behind = any(e[0] > commit.tick and at < place for e, at in theirs.items())
            if is_behind or any(at > known_until for at in due.values()):
                continue
            if rows != _drawn(frozenset(due), len(rows[0]), len(rows)):
                yield f"region {commit.region} has other walls in {zone} on tick {commit.tick}"


def nobody_walks_into_a_wall(trace, logs):
    previous = {}
    for commit in trace.history:
        for entity, body in commit.bodies.items():
            earlier, was = previous.get(entity, (None, None))
            previous[entity] = commit, body
            if not (was and commit.walls and earlier.tick + 1 == commit.tick):
                continue
            if was.landing or body.landing or was.zone != body.zone:
                continue
            has_crashed = earlier.region == commit.region and earlier.epoch != commit.epoch
            rows = commit.walls[body.zone]
            came_in = _cells(rows, was.position) == {0} and _cells(rows, body.position) == {1}
            if came_in and not has_crashed:
                yield f"{entity} walked into a wall at {body.position} on tick {commit.tick}"


def clients_have_the_walls(trace, logs):
    for session in (s for s in trace.sessions if s.view is not None and s.frames):
        for commit in (c for c in trace.history if c.tick == session.frames[-1].tick and c.walls):
            if session.terrain is not None and (body := commit.bodies.get(session.entity)):
                rows, known = commit.walls[body.zone], session.terrain
                true = {(x, y): not rows[int(y // CELL)][int(x // CELL)] for x, y in known}
                if known != true or not any(math.dist(body.position, at) < 3 for at in known):
                    yield f"{session.name} has other walls than its region"


def sight_follows_the_doors(trace, logs):
    """On every tick, among the entities of one region. Ghosts may be out of date in a fault."""
    commits = {(e, commit.tick): commit for commit in trace.history for e in commit.bodies}
    for session, frame in ((s, f) for s in trace.sessions for f in s.frames):
        commit = commits.get((session.entity, frame.tick))
        if commit is None or (session.entity, frame.tick) in trace.last_frames:
            continue
        me, who = commit.bodies[session.entity], f"{session.name} on tick {frame.tick}"
        for entity, body in () if me.leaves_zone else commit.bodies.items():
            if body.zone != me.zone or _room(body) == _room(me):
                continue
            if set(me.groups) & set(body.groups) or body.props.get("stealth"):
                continue
            is_hidden, is_seen = is_out_of_sight(me, body, commit.walls), entity in frame.latest
            if is_hidden and is_seen:
                yield f"{who} saw {entity} through a shut door"
            if not (is_hidden or is_seen) and math.dist(me.position, body.position) < trace.radius:
                yield f"{who} did not see {entity} through an open door"


def is_out_of_sight(watcher, target, walls):
    """Whether rooms part two bodies of one zone, given the walls of the watcher's region."""
    west, east = sorted((_room(watcher), _room(target)))
    if east - west != 1:
        return east != west
    x, y = DOORS[west]
    return bool(walls[watcher.zone][y // CELL][int(x // CELL)])


def walls_go_with_their_instance(trace, logs):
    are_open = {e.id for e in trace.stored if e.kind == "Vault"}
    yield from (f"the closed instance {i} has walls" for i in trace.walled_instances - are_open)


def _room(body):
    return 0 if body.zone[0] == "main" else sum(body.position[0] > x for x, _ in DOORS)


def _edits(trace):
    """By map or by instance's id: each edit, with the place in the history that first shows it."""
    edits, counts = defaultdict(dict), Counter()
    for place, commit in enumerate(trace.history):
        builders = [(e, body.props.get("built", "")) for e, body in commit.bodies.items()]
        for entity, built in [*builders, *commit.vaults.values()]:
            for line in built.splitlines()[counts[entity] :]:
                name, tick, *rest = line.split()
                edit = int(tick), entity, counts[entity], *map(int, rest)
                edits[entity if name == "vault" else name][edit] = place
                counts[entity] += 1
    return edits


@lru_cache(maxsize=64)
def _drawn(edits, columns, rows):
    cells = [bytearray(columns) for _ in range(rows)]
    for *_, x, y, width, height, blocked in sorted(edits):
        first, end = x // CELL, min(-(-(x + width) // CELL), columns)
        for row in cells[y // CELL : -(-(y + height) // CELL)]:
            row[first:end] = [blocked] * (end - first)
    return tuple(map(bytes, cells))


def _cells(rows, point):
    """The values of the cells that a point is in or very near."""
    ys, xs = (
        [min(max(int((at + step) // CELL), 0), count - 1) for step in (-0.02, 0.02)]
        for at, count in ((point[1], len(rows)), (point[0], len(rows[0])))
    )
    return {rows[y][x] for y in ys for x in xs}


MAP_CHECKS = [
    walls_are_as_built,
    nobody_walks_into_a_wall,
    clients_have_the_walls,
    sight_follows_the_doors,
    walls_go_with_their_instance,
    instances_are_populated_once,
    only_open_instances_hold_entities,
    nothing_is_seen_from_another_map,
]
