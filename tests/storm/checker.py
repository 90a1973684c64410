"""Holds a run's evidence to the world's promises. It shares no code with the product.

Each check yields an objection for every breach that it finds.
"""

import math
import re
from collections import Counter, defaultdict
from itertools import pairwise

from tests.storm.diaries import Diaries

REWIND_SECONDS = 1.0
OUTAGE_SECONDS = 1.0
"""Nobody walks through a longer one."""
ROUNDING = 0.01
"""Of a position, on its way to a client."""
PLAYERS = "Trader", "Lookout"
NOT_RUN = "refused", "the session ended before this command ran"


def objections(evidence):
    """By the name of each check that objects."""
    found = {"accidents": evidence.accidents}
    if evidence.stored:
        diaries = Diaries(evidence.stored)
        found |= {check.__name__: list(check(evidence, diaries)) for check in CHECKS}
    return {name: lines for name, lines in found.items() if lines}


def one_owner(evidence, diaries):
    owners, newest = {}, {}
    for census in evidence.history:
        epoch, tick = newest.get(census.region, (0, 0))
        if census.epoch < epoch or census.tick <= tick:
            yield f"region {census.region} went from {epoch, tick} to {census.epoch, census.tick}"
        newest[census.region] = census.epoch, census.tick
        for entity in census.bodies:
            other = owners.setdefault((entity, census.tick), census.region)
            if other != census.region:
                yield f"{other} and {census.region} both ran {entity} on tick {census.tick}"


def nothing_lost_or_doubled(evidence, diaries):
    kinds = Counter(entity.kind for entity in evidence.stored)
    for kind, count in Counter(evidence.natives).items():
        if kinds[kind] != count:
            yield f"there are {kinds[kind]} of {kind}, not {count}"
    ids = Counter([entity.id for entity in evidence.stored] + [e for e, _ in diaries.graves])
    names = Counter(e.props["name"] for e in evidence.stored if "name" in e.props)
    for which, count in [*ids.items(), *names.items()]:
        if count > 1:
            yield f"{which!r} exists {count} times"
    for entity in {e for census in evidence.history for e in census.bodies} - ids.keys():
        yield f"{entity} has vanished"
    for visit in evidence.visits:
        if visit.entity not in (None, diaries.ids.get(visit.name)):
            yield f"{visit.name} was {visit.entity} and is {diaries.ids.get(visit.name)}"
    running = _bodies_by_tick(evidence)[_last_whole_tick(evidence)].keys()
    for entity in {e.id for e in evidence.stored if "latest" in e.props} - running:
        yield f"{entity} is stored, and no region runs it"


def commands_once_and_in_order(evidence, diaries):
    for visit in evidence.visits:
        done = [diaries.find("did", call.n) for call in visit.calls]
        for call, lines in zip(visit.calls, done, strict=True):
            if len(lines) > 1 or (call.results and bool(lines) == (NOT_RUN in call.results)):
                yield f"{call} ran {len(lines)} times"
            if visit.ending is None and not call.results:
                yield f"{call} of {visit.name} was never answered"
        places = [lines[0].place if lines else math.inf for lines in done]
        if places != sorted(places):
            yield f"the calls of {visit.name} ran out of order, or with a gap: {places}"


def sessions_end_for_a_cause(evidence, diaries):
    kicks = Counter([line.entity for line in diaries.find("kick", 0)] + evidence.operator_targets)
    for visit in evidence.visits:
        if visit.banned:
            if visit.glances or visit.ending is None:
                yield f"a banned login of {visit.name} was let in"
        elif visit.ending and not visit.interrupted:
            entity = diaries.ids.get(visit.name)
            kicks[entity] -= 1
            # If word of a kick is lost, the gateway only finds that the session is over.
            if visit.ending not in ("kicked", "expired") or kicks[entity] < 0:
                yield f"a session of {visit.name} ended as {visit.ending} for no cause"


def players_run_only_while_logged_in(evidence, diaries):
    players = {e.id for e in evidence.stored if e.kind in PLAYERS}
    spans = {player: [] for player in players}
    for player in players:
        for line in diaries.of[player]:
            logged_in = spans[player] and spans[player][-1][1] == math.inf
            if line.what == "join" and not logged_in:
                spans[player].append([line.time, math.inf])
            elif not logged_in:
                yield f"{player} wrote {line.text!r} while logged out"
            elif line.what == "logout":
                spans[player][-1][1] = line.time
    for census in evidence.history:
        now = census.tick / evidence.tick_rate
        for player in players & {*census.bodies, *census.chimes}:
            if not any(start - 0.001 < now < end + 0.001 for start, end in spans[player]):
                yield f"{player} was in the world on tick {census.tick}, while logged out"
    for visit, glance in ((v, g) for v in evidence.visits for g in v.glances):
        for player in players & glance.latest.keys():
            if glance.latest[player].partition(" ")[0] in ("", "logout"):
                yield f"{visit.name} saw {player} on tick {glance.tick}, before its on_join"


def no_input_after_a_kick(evidence, diaries):
    for entity, lines in diaries.of.items():
        kick = None
        for line in lines:
            if kick and line.what in ("did", "moved"):
                yield f"{entity} wrote {line.text!r} after {kick.text!r}"
            kick = {"kick": line, "logout": None}.get(line.what, kick)
        if kick:
            yield f"{entity} was never logged out after {kick.text!r}"
    for entity, tick in evidence.operator_kicks:
        now = tick / evidence.tick_rate
        then = [line.what for line in diaries.of[entity] if abs(line.time - now) < 0.001]
        if "did" in then or "logout" not in then:
            yield f"an operator kicked {entity} on tick {tick}, on which it wrote {then}"


def messages_once_and_in_order(evidence, diaries):
    deliveries = defaultdict(list)
    for call in _calls(evidence, "pay", "buy", "strike", "craft"):
        did, got, back = (diaries.find(what, call.n) for what in ("did", "got", "back"))
        if len(got) + len(back) != len(did):
            yield f"{call} was sent {len(did)}, taken {len(got)} and returned {len(back)} times"
        elif got and call.command != "craft":
            to = call.arguments["to"]
            if got[0].entity != diaries.ids.get(to, to):
                yield f"{call} reached {got[0].entity}"
            deliveries[did[0].entity, to].append((did[0].place, got[0].place))
        if call.command == "buy" and len(diaries.find("bought", call.n)) != len(got):
            yield f"{call} was sold {len(got)} times, and has another number of replies"
    for (sender, to), places in deliveries.items():
        if any(first[1] > second[1] for first, second in pairwise(sorted(places))):
            yield f"messages from {sender} to {to} came out of order"
    for visit in evidence.visits:
        heard = Counter(n for glance in visit.glances for n in glance.shouts)
        yield from (f"{visit.name} heard event {n} twice" for n in heard if heard[n] > 1)


def timers_once(evidence, diaries):
    for call in _calls(evidence, "remind"):
        did, rang = diaries.find("did", call.n), diaries.find("rang", call.n)
        if len(rang) != len(did):
            yield f"{call} rang {len(rang)} times"
        elif rang and rang[0].time < did[0].time + call.arguments["seconds"] - 0.002:
            yield f"{call} rang early"


def repeating_timers_once_a_period(evidence, diaries):
    """One fires on the first tick of each period on which its entity is run, and on no other.

    The history is in the order of the commits. A player who logs in at a region whose clock is
    behind may be run on an earlier tick than its last.
    """
    born = {e.id: e.props["born"] for e in evidence.stored if "born" in e.props}
    fired = dict.fromkeys(born, 0)
    for census in evidence.history:
        now = census.tick / evidence.tick_rate
        for entity in born.keys() & {*census.bodies, *census.services, *census.chimes}:
            period = math.floor((now - born[entity] + 1e-6) / evidence.period)
            due, count = int(period > fired[entity]), census.chimes.count(entity)
            if count != due:
                yield f"the timer of {entity} fired {count} times on tick {census.tick}, not {due}"
            fired[entity] = max(fired[entity], period)


def totals_unchanged(evidence, diaries):
    issued = evidence.purse * len({visit.name for visit in evidence.visits})
    if (total := sum(entity.props["gold"] for entity in evidence.stored)) != issued:
        yield f"there is {total} gold, not {issued}"


def results_hold(evidence, diaries):
    for visit, call in ((v, c) for v in evidence.visits for c in v.calls):
        for error, value in call.results:
            if (error, value) == NOT_RUN and visit.ending is not None:
                continue
            if error is not None:
                if (call.command, error) != ("buy", "refused") or not diaries.find("back", call.n):
                    yield f"{call} failed, and not as a refunded trade"
                continue
            line, crate = value if call.command == "craft" else (value, None)
            if line not in [did.text for did in diaries.find("did", call.n)]:
                yield f"{call} has a result that the diary does not bear out"
            if crate and crate not in [got.entity for got in diaries.find("got", call.n)]:
                yield f"{call} made a crate that does not exist"


def sights_hold(evidence, diaries):
    bodies, buried = _bodies_by_tick(evidence), {entity for entity, _ in diaries.graves}
    places = {e: {"": -1} | {x.text: x.place for x in lines} for e, lines in diaries.of.items()}
    for visit in evidence.visits:
        gone = set()
        for glance in visit.glances:
            who = f"{visit.name} on tick {glance.tick}"
            for entity, line in glance.latest.items():
                if line not in places.get(entity, ()):
                    yield f"{who} saw {entity} with {line!r}, which has been lost"
                if entity in gone:
                    yield f"{who} saw {entity}, which it had seen destroyed"
            gone.update(glance.destroyed)
            if glance is visit.glances[-1] and (visit.entity, glance.tick) in evidence.last_frames:
                continue
            me = bodies[glance.tick].get(visit.entity)
            if me is None:
                yield f"{who} had a frame of a tick that was never stored"
            elif math.dist(me.position, glance.position) > ROUNDING:
                yield f"{who} was shown at {glance.position}, and was at {me.position}"
            elif (me.props["gold"], me.props["latest"]) != (
                glance.gold,
                glance.latest[visit.entity],
            ):
                yield f"{who} was shown other properties than {me.props}"
        yield from (f"{visit.name} saw {e} destroyed, and it was not" for e in gone - buried)


def walks_rewind_a_second_at_most(evidence, diaries):
    paths, tick_seconds = defaultdict(list), 1 / evidence.tick_rate
    for census in evidence.history:
        for entity, body in census.bodies.items():
            paths[entity].append((census, body))
    last_ticks = {(a.region, a.tick) for a, b in _successive(evidence) if a.epoch != b.epoch}
    for entity, path in paths.items():
        given_up = {}  # by goal: on which step of the path, since the last crash
        for step, ((earlier, was), (later, body)) in enumerate(pairwise(path)):
            seconds = min((later.tick - earlier.tick) * tick_seconds, OUTAGE_SECONDS + tick_seconds)
            crashed = (earlier.region, earlier.tick) in last_ticks
            if crashed and (body.goal != was.goal or "name" in body.props):
                seconds += 2 * REWIND_SECONDS  # back along one course, and out along another
            start = was.landing or was.position
            leapt = math.dist(start, body.position) > evidence.speed * seconds + ROUNDING
            if leapt and "logout" not in body.props["diary"][len(was.props["diary"]) :]:
                yield f"{entity} leapt from {start} to {body.position} on tick {later.tick}"
            if body.goal != was.goal:
                if (age := (step - given_up.get(body.goal, step)) * tick_seconds) > REWIND_SECONDS:
                    yield f"{entity} went back {age:.2f} s to an old walk on tick {later.tick}"
                if was.goal is None or any(axis % 1 for axis in was.goal):
                    given_up[was.goal] = step  # but a corner of the map may be asked for twice
            if crashed:
                given_up.clear()


def hooks_balanced(evidence, diaries):
    sessions = re.compile(r"(join (disconnect reconnect )*(disconnect )?(logout )?)*")
    for entity, lines in diaries.of.items():
        for enter, leave in ("enter", "leave"), ("caught", "freed"):
            inside = set()
            for line in (line for line in lines if line.what in (enter, leave)):
                if (line.number in inside) == (line.what == enter):
                    yield f"{entity} was told {line.text!r} out of turn"
                inside ^= {line.number}
        words = ("join", "disconnect", "reconnect", "logout")
        told = "".join(f"{line.what} " for line in lines if line.what in words)
        if not sessions.fullmatch(told):
            yield f"{entity} was told: {told}"
    tick = _last_whole_tick(evidence)
    bodies = _bodies_by_tick(evidence)
    for entity in (e.id for e in evidence.stored if e.kind in ("Guard", "Lookout")):
        if entity in bodies[tick] and entity in bodies[tick - 1]:
            lines = diaries.of[entity][: bodies[tick][entity].props["diary"].count("\n")]
            counts = Counter(line.number for line in lines if line.what in ("enter", "leave"))
            inside = {other for other, count in counts.items() if count % 2}
            for wrong in _misseen(evidence, entity, inside, bodies[tick - 1]):
                yield f"by its hooks, {wrong}"


def views_healed(evidence, diaries):
    bodies = _bodies_by_tick(evidence)
    for visit in (visit for visit in evidence.visits if visit.view is not None and visit.glances):
        truth = bodies[visit.glances[-1].tick]
        if visit.entity not in truth:
            yield f"{visit.name} plays an entity that no region runs"
            continue
        yield from _misseen(evidence, visit.entity, visit.view.keys(), truth)
        for entity in visit.view.keys() & truth.keys():
            (position, props), body = visit.view[entity], truth[entity]
            due = {"latest", "name", "whisper"}
            due |= {"password"} if body.props.get("team") == visit.team else set()
            if props != {name: body.props[name] for name in due & body.props.keys()}:
                yield f"{visit.name} sees {entity} with {props}"
            if math.dist(position, body.position) > ROUNDING:
                yield f"{visit.name} sees {entity} at {position}, not {body.position}"


def faults_stay_local(evidence, diaries):
    """Whatever befalls the others, a region that reaches the store skips no two ticks in a row."""
    catching_up = 2 / evidence.tick_rate
    for earlier, later in _successive(evidence):
        ticks = max(later.tick - earlier.tick, (later.time - earlier.time) * evidence.tick_rate)
        troubles = (t for t in evidence.troubles if t.region in (later.region, None))
        excused = (t.start <= later.time and earlier.time <= t.end + catching_up for t in troubles)
        if ticks > 2.5 and later.epoch == earlier.epoch and not any(excused):
            yield f"region {later.region} stood still from tick {earlier.tick} to {later.tick}"


def nothing_hidden_sent(evidence, diaries):
    for visit in evidence.visits:
        allowed = {f"<owner {visit.name}>".encode(), f"<team {visit.team}>".encode()}
        marks = re.findall(rb"<(?:server|stealth|owner \w+|team \d+)>", visit.received)
        yield from (f"{visit.name} was sent {mark}" for mark in sorted(set(marks) - allowed))


CHECKS = [
    one_owner,
    nothing_lost_or_doubled,
    commands_once_and_in_order,
    messages_once_and_in_order,
    sessions_end_for_a_cause,
    players_run_only_while_logged_in,
    no_input_after_a_kick,
    timers_once,
    repeating_timers_once_a_period,
    totals_unchanged,
    results_hold,
    sights_hold,
    walks_rewind_a_second_at_most,
    hooks_balanced,
    views_healed,
    faults_stay_local,
    nothing_hidden_sent,
]


def _calls(evidence, *commands):
    return [call for visit in evidence.visits for call in visit.calls if call.command in commands]


def _successive(evidence):
    """Each two censuses in a row of one region."""
    last = {}
    for census in evidence.history:
        if census.region in last:
            yield last[census.region], census
        last[census.region] = census


def _bodies_by_tick(evidence):
    bodies = defaultdict(dict)
    for census in evidence.history:
        bodies[census.tick] |= census.bodies
    return bodies


def _last_whole_tick(evidence):
    last = {census.region: census.tick for census in evidence.history}
    return min(last.get(entity.region, 0) for entity in evidence.stored)


def _misseen(evidence, watcher, seen, bodies):
    me = bodies[watcher]
    yield from (f"{watcher} sees {e}, which is not on the map" for e in seen - bodies.keys())
    for entity, body in bodies.items():
        distance = math.dist(me.position, body.position)
        if set(me.groups) & set(body.groups):
            distance = 0
        if entity == watcher or body.props.get("stealth"):
            distance = math.inf
        if entity in seen and distance > evidence.leave_radius:
            yield f"{watcher} sees {entity}, which it should not"
        elif entity not in seen and distance < evidence.radius:
            yield f"{watcher} does not see {entity}"
