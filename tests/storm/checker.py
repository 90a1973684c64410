"""Checks a run's trace against the world's promises. It shares no code with the product.

Each check yields a line for every breach that it finds.
"""

import math
import re
from collections import Counter, defaultdict
from itertools import pairwise

from tests.storm.bag_checks import bags_follow_the_log
from tests.storm.channel_checks import CHANNEL_CHECKS
from tests.storm.entity_logs import EntityLogs
from tests.storm.map_checks import MAP_CHECKS, is_out_of_sight
from tests.storm.outside_checks import OUTSIDE_CHECKS
from tests.storm.table_checks import tables_follow_the_log

REWIND_SECONDS = 1.0
OUTAGE_SECONDS = 1.0
"""Walking stops during an outage that is longer than this."""
ROUNDING = 0.01
"""The error of a position that is sent to a client."""
PLAYERS = "Trader", "Lookout"
NOT_RUN = "refused", "the session ended before this command ran"


def violations(trace):
    """What each failed check found, by its name."""
    found = {"errors": trace.errors}
    if trace.stored:
        logs = EntityLogs(trace.stored)
        found |= {check.__name__: list(check(trace, logs)) for check in CHECKS}
    return {name: lines for name, lines in found.items() if lines}


def one_owner(trace, logs):
    owners, newest = {}, {}
    for commit in trace.history:
        epoch, tick = newest.get(commit.region, (0, 0))
        if commit.epoch < epoch or commit.tick <= tick:
            yield f"region {commit.region} went from {epoch, tick} to {commit.epoch, commit.tick}"
        newest[commit.region] = commit.epoch, commit.tick
        for entity in commit.bodies:
            other = owners.setdefault((entity, commit.tick), commit.region)
            if other != commit.region:
                yield f"{other} and {commit.region} both ran {entity} on tick {commit.tick}"


def nothing_lost_or_doubled(trace, logs):
    kinds = Counter(entity.kind for entity in trace.stored)
    for kind, count in Counter(trace.initial_kinds).items():
        if kinds[kind] != count:
            yield f"there are {kinds[kind]} of {kind}, not {count}"
    ids = Counter([entity.id for entity in trace.stored] + [e for e, _ in logs.destroyed_logs])
    names = Counter(e.props["name"] for e in trace.stored if "name" in e.props)
    for which, count in [*ids.items(), *names.items()]:
        if count > 1:
            yield f"{which!r} exists {count} times"
    for entity in {e for commit in trace.history for e in commit.bodies} - ids.keys():
        yield f"{entity} has vanished"
    for session in trace.sessions:
        if session.entity not in (None, logs.ids.get(session.name)):
            yield f"{session.name} was {session.entity} and is {logs.ids.get(session.name)}"
    running = _bodies_by_tick(trace)[_last_whole_tick(trace)].keys()
    for entity in {e.id for e in trace.stored if "latest" in e.props} - running:
        yield f"{entity} is stored, and no region runs it"


def commands_once_and_in_order(trace, logs):
    for session in trace.sessions:
        done = [logs.find("did", call.n) for call in session.calls]
        for call, lines in zip(session.calls, done, strict=True):
            if len(lines) > 1 or (call.results and bool(lines) == (NOT_RUN in call.results)):
                yield f"{call} ran {len(lines)} times"
            if session.ending is None and not call.results:
                yield f"{call} of {session.name} was never answered"
        places = [lines[0].place if lines else math.inf for lines in done]
        if places != sorted(places):
            yield f"the calls of {session.name} ran out of order, or with a gap: {places}"


def sessions_end_for_a_cause(trace, logs):
    kicks = Counter([line.entity for line in logs.find("kick", 0)] + trace.operator_targets)
    for session in trace.sessions:
        if session.banned:
            if session.frames or session.ending is None:
                yield f"a banned login of {session.name} was let in"
        elif session.ending and not session.interrupted:
            entity = logs.ids.get(session.name)
            kicks[entity] -= 1
            # If word of a kick is lost, the gateway only finds that the session is over.
            if session.ending not in ("kicked", "expired") or kicks[entity] < 0:
                yield f"a session of {session.name} ended as {session.ending} for no cause"


def players_run_only_while_logged_in(trace, logs):
    players = {e.id for e in trace.stored if e.kind in PLAYERS}
    spans = {player: [] for player in players}
    for player in players:
        for line in logs.of[player]:
            logged_in = spans[player] and spans[player][-1][1] == math.inf
            if line.what == "join" and not logged_in:
                spans[player].append([line.time, math.inf])
            elif not logged_in:
                yield f"{player} wrote {line.text!r} while logged out"
            elif line.what == "logout":
                spans[player][-1][1] = line.time
    for commit in trace.history:
        now = commit.tick / trace.tick_rate
        for player in players & {*commit.bodies, *commit.chimes}:
            if not any(start - 0.001 < now < end + 0.001 for start, end in spans[player]):
                yield f"{player} was in the world on tick {commit.tick}, while logged out"
    for session, frame in ((v, g) for v in trace.sessions for g in v.frames):
        for player in players & frame.latest.keys():
            if frame.latest[player].partition(" ")[0] in ("", "logout"):
                yield f"{session.name} saw {player} on tick {frame.tick}, before its on_join"


def no_input_after_a_kick(trace, logs):
    for entity, lines in logs.of.items():
        kick = None
        for line in lines:
            if kick and line.what in ("did", "moved"):
                yield f"{entity} wrote {line.text!r} after {kick.text!r}"
            kick = {"kick": line, "logout": None}.get(line.what, kick)
        if kick:
            yield f"{entity} was never logged out after {kick.text!r}"
    for entity, tick in trace.operator_kicks:
        now = tick / trace.tick_rate
        then = [line.what for line in logs.of.get(entity, ()) if abs(line.time - now) < 0.001]
        if "did" in then or "logout" not in then:
            yield f"an operator kicked {entity} on tick {tick}, on which it wrote {then}"


def messages_once_and_in_order(trace, logs):
    deliveries = defaultdict(list)
    for call in _calls(trace, "pay", "buy", "strike", "craft"):
        did, got, back = (logs.find(what, call.n) for what in ("did", "got", "back"))
        if len(got) + len(back) != len(did):
            yield f"{call} was sent {len(did)}, taken {len(got)} and returned {len(back)} times"
        elif got and call.command != "craft":
            to = call.arguments["to"]
            if got[0].entity != logs.ids.get(to, to):
                yield f"{call} reached {got[0].entity}"
            deliveries[did[0].entity, to].append((did[0].place, got[0].place))
        if call.command == "buy" and len(logs.find("bought", call.n)) != len(got):
            yield f"{call} was sold {len(got)} times, and has another number of replies"
    for (sender, to), places in deliveries.items():
        if any(first[1] > second[1] for first, second in pairwise(sorted(places))):
            yield f"messages from {sender} to {to} came out of order"
    for session in trace.sessions:
        heard = Counter(n for frame in session.frames for n in frame.shouts)
        yield from (f"{session.name} heard event {n} twice" for n in heard if heard[n] > 1)


def timers_once(trace, logs):
    for call in _calls(trace, "remind"):
        did, rang = logs.find("did", call.n), logs.find("rang", call.n)
        if len(rang) != len(did):
            yield f"{call} rang {len(rang)} times"
        elif rang and rang[0].time < did[0].time + call.arguments["seconds"] - 0.002:
            yield f"{call} rang early"


def repeating_timers_once_a_period(trace, logs):
    """A timer fires on the first tick of each period on which its entity is run, and on no other.

    The history is in the order of the commits. A player who logs in at a region whose clock is
    behind may be run on an earlier tick than its last.
    """
    born = {e.id: e.props["born"] for e in trace.stored if "born" in e.props}
    fired = dict.fromkeys(born, 0)
    for commit in trace.history:
        now = commit.tick / trace.tick_rate
        for entity in born.keys() & {*commit.bodies, *commit.services, *commit.chimes}:
            period = math.floor((now - born[entity] + 1e-6) / trace.period)
            due, count = int(period > fired[entity]), commit.chimes.count(entity)
            if commit.over_budget and not count:
                continue  # it may be waiting, and is then still due
            if count != due:
                yield f"the timer of {entity} fired {count} times on tick {commit.tick}, not {due}"
            fired[entity] = max(fired[entity], period)


def totals_unchanged(trace, logs):
    issued = trace.purse * len({session.name for session in trace.sessions})
    if (total := sum(entity.props["gold"] for entity in trace.stored)) != issued:
        yield f"there is {total} gold, not {issued}"


def results_hold(trace, logs):
    for session, call in ((v, c) for v in trace.sessions for c in v.calls):
        for error, value in call.results:
            if (error, value) == NOT_RUN and session.ending is not None:
                continue
            if error is not None:
                if (call.command, error) != ("buy", "refused") or not logs.find("back", call.n):
                    yield f"{call} failed, and not as a refunded trade"
                continue
            line, crate = value if call.command == "craft" else (value, None)
            if line not in [did.text for did in logs.find("did", call.n)]:
                yield f"{call} has a result that the log does not bear out"
            if crate and crate not in [got.entity for got in logs.find("got", call.n)]:
                yield f"{call} made a crate that does not exist"


def what_was_seen_holds(trace, logs):
    bodies, destroyed = _bodies_by_tick(trace), {entity for entity, _ in logs.destroyed_logs}
    places = {e: {"": -1} | {x.text: x.place for x in lines} for e, lines in logs.of.items()}
    for session in trace.sessions:
        gone = set()
        for frame in session.frames:
            who = f"{session.name} on tick {frame.tick}"
            for entity, line in frame.latest.items():
                if line not in places.get(entity, ()):
                    yield f"{who} saw {entity} with {line!r}, which has been lost"
                if entity in gone:
                    yield f"{who} saw {entity}, which it had seen destroyed"
            gone.update(frame.destroyed)
            if frame is session.frames[-1] and (session.entity, frame.tick) in trace.last_frames:
                continue
            me = bodies[frame.tick].get(session.entity)
            if me is None:
                yield f"{who} had a frame of a tick that was never stored"
            elif math.dist(me.position, frame.position) > ROUNDING:
                yield f"{who} was shown at {frame.position}, and was at {me.position}"
            elif me.props["gold"] != frame.gold or not (
                me.leaves_zone or me.props["latest"] == frame.latest[session.entity]
            ):
                yield f"{who} was shown other properties than {me.props}"
        yield from (f"{session.name} saw {e} destroyed, and it was not" for e in gone - destroyed)


def walks_rewind_a_second_at_most(trace, logs):
    paths, tick_seconds = defaultdict(list), 1 / trace.tick_rate
    for commit in trace.history:
        for entity, body in commit.bodies.items():
            paths[entity].append((commit, body))
    last_ticks = {(a.region, a.tick) for a, b in _successive(trace) if a.epoch != b.epoch}
    for entity, path in paths.items():
        given_up = {}  # by goal: on which step of the path, since the last crash
        for step, ((earlier, was), (later, body)) in enumerate(pairwise(path)):
            seconds = min((later.tick - earlier.tick) * tick_seconds, OUTAGE_SECONDS + tick_seconds)
            crashed = (earlier.region, earlier.tick) in last_ticks
            sets_off_again = "name" in body.props or "steered" in body.props  # for the same goal
            if crashed and (body.goal != was.goal or sets_off_again):
                seconds += 2 * REWIND_SECONDS  # back along one course, and out along another
            start = was.landing or was.position
            leapt = math.dist(start, body.position) > trace.speed * seconds + ROUNDING
            if leapt and "logout" not in body.props["log"][len(was.props["log"]) :]:
                yield f"{entity} leapt from {start} to {body.position} on tick {later.tick}"
            if body.zone != was.zone or body.leaves_zone:
                given_up.clear()  # it may be sent back to where it came from
            elif earlier.walls.get(body.zone) != later.walls.get(body.zone):
                given_up.clear()  # a wall that made it turn may have come down
            elif body.goal != was.goal:
                if (age := (step - given_up.get(body.goal, step)) * tick_seconds) > REWIND_SECONDS:
                    yield f"{entity} went back {age:.2f} s to an old walk on tick {later.tick}"
                if was.goal is None or any(axis % 1 for axis in was.goal):
                    given_up[was.goal] = step  # but a corner of the map may be asked for twice
            if crashed:
                given_up.clear()


def hooks_balanced(trace, logs):
    sessions = re.compile(r"(join (disconnect reconnect )*(disconnect )?(logout )?)*")
    for entity, lines in logs.of.items():
        for enter, leave in ("enter", "leave"), ("caught", "freed"), ("grazed", "missed"):
            inside = set()
            for line in (line for line in lines if line.what in (enter, leave)):
                if (line.number in inside) == (line.what == enter):
                    yield f"{entity} was told {line.text!r} out of turn"
                inside ^= {line.number}
        words = ("join", "disconnect", "reconnect", "logout")
        told = "".join(f"{line.what} " for line in lines if line.what in words)
        if not sessions.fullmatch(told):
            yield f"{entity} was told: {told}"
    tick = _last_whole_tick(trace)
    bodies = _bodies_by_tick(trace)
    for entity in (e.id for e in trace.stored if e.kind in ("Guard", "Lookout")):
        if entity in bodies[tick] and entity in bodies[tick - 1]:
            lines = logs.of[entity][: bodies[tick][entity].props["log"].count("\n")]
            counts = Counter(line.number for line in lines if line.what in ("enter", "leave"))
            inside = {other for other, count in counts.items() if count % 2}
            for wrong in _view_errors(trace, entity, inside, bodies, tick - 1):
                yield f"by its hooks, {wrong}"


def views_healed(trace, logs):
    bodies = _bodies_by_tick(trace)
    for session in (
        session for session in trace.sessions if session.view is not None and session.frames
    ):
        truth = bodies[tick := session.frames[-1].tick]
        if session.entity not in truth:
            yield f"{session.name} plays an entity that no region runs"
            continue
        yield from _view_errors(trace, session.entity, session.view.keys(), bodies, tick)
        for entity in session.view.keys() & truth.keys():
            (position, props), body = session.view[entity], truth[entity]
            due = {"latest", "name", "whisper", "stall"}
            due |= {"password", "stock"} if body.props.get("team") == session.team else set()
            true = {name: body.props[name] for name in due & body.props.keys()}
            true |= {name: props.get(name, "missing") for name in true.keys() & {"stall", "stock"}}
            if props != true:  # another check has the wares
                yield f"{session.name} sees {entity} with {props}"
            if math.dist(position, body.position) > ROUNDING:
                yield f"{session.name} sees {entity} at {position}, not {body.position}"


def faults_stay_local(trace, logs):
    """Whatever else fails, a region that reaches the store skips no two ticks in a row."""
    catching_up = 2 / trace.tick_rate
    for earlier, later in _successive(trace):
        ticks = max(later.tick - earlier.tick, (later.time - earlier.time) * trace.tick_rate)
        fault_windows = (t for t in trace.fault_windows if t.region in (later.region, None))
        excused = (
            t.start <= later.time and earlier.time <= t.end + catching_up for t in fault_windows
        )
        if ticks > 2.5 and later.epoch == earlier.epoch and not any(excused):
            yield f"region {later.region} stood still from tick {earlier.tick} to {later.tick}"


def nothing_hidden_sent(trace, logs):
    for session in trace.sessions:
        allowed = {f"<owner {session.name}>".encode(), f"<team {session.team}>".encode()}
        marks = re.findall(rb"<(?:server|stealth|owner \w+|team \d+)>", session.received)
        yield from (f"{session.name} was sent {mark}" for mark in sorted(set(marks) - allowed))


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
    what_was_seen_holds,
    walks_rewind_a_second_at_most,
    hooks_balanced,
    views_healed,
    faults_stay_local,
    nothing_hidden_sent,
    bags_follow_the_log,
    tables_follow_the_log,
    *CHANNEL_CHECKS,
    *OUTSIDE_CHECKS,
    *MAP_CHECKS,
]


def _calls(trace, *commands):
    return [
        call for session in trace.sessions for call in session.calls if call.command in commands
    ]


def _successive(trace):
    """Each two committed ticks in a row of one region."""
    last = {}
    for commit in trace.history:
        if commit.region in last:
            yield last[commit.region], commit
        last[commit.region] = commit


def _bodies_by_tick(trace):
    bodies = defaultdict(dict)
    for commit in trace.history:
        bodies[commit.tick] |= commit.bodies
    return bodies


def _last_whole_tick(trace):
    last = {commit.region: commit.tick for commit in trace.history}
    return min(last.get(entity.region, 0) for entity in trace.stored)


def _view_errors(trace, watcher, seen, bodies_by_tick, tick):
    bodies = bodies_by_tick[tick]
    me = bodies[watcher]
    walls = next(c.walls for c in trace.history[::-1] if c.tick == tick and watcher in c.bodies)
    yield from (f"{watcher} sees {e}, which is not on the map" for e in seen - bodies.keys())
    others = [e for e in seen & bodies.keys() if not set(me.groups) & set(bodies[e].groups)]
    if len(others) > (trace.nearest or math.inf):
        yield f"{watcher} sees {others}, which is more than {trace.nearest}"
    is_full = len(others) == (trace.nearest or math.inf)
    for entity, body in bodies.items():
        distance = math.dist(me.position, body.position)
        if set(me.groups) & set(body.groups):
            distance = 0
        elif body.zone == me.zone and is_out_of_sight(me, body, walls):
            distance = math.inf
        if entity == watcher or body.props.get("stealth") or body.zone != me.zone:
            distance = math.inf
        if entity in seen and distance > trace.leave_radius:
            yield f"{watcher} sees {entity}, which it should not"
        elif entity not in seen and distance < trace.radius and not (is_full and distance):
            yield f"{watcher} does not see {entity}"
