"""The players of a storm, and what they do. Each `@action` is chosen by its weight."""

import itertools

from gateway.protocol.errors import RESUMABLE
from shard.machine import COORDINATOR, Role
from shard.messages.operation import Examine
from tests.storm.bag_checks import BAGS
from tests.storm.trace import Call, SeenFrame, Session

ACTIONS = {}


def action(weight):
    def register(function):
        ACTIONS[function] = weight
        return function

    return register


class Bot:
    """One login's client, which writes what it is shown into its session."""

    def __init__(self, bots, name, banned):
        self.bots, self.storm, self.name = bots, bots.storm, name
        number = bots.names.index(name)
        self.session = Session(name, team=1 + number % 2, banned=banned)
        options = {"team": self.session.team, "lookout": number % 3 == 0, "banned": banned}
        self.client = self.storm.world.connect(name, options, gateway=self.storm.any_gateway())
        self.client.on_frame = self._record_frame
        self.client.on_bytes = self.session.received.extend
        self.unanswered, self.awaits_description = {}, False
        self.storm.trace.sessions.append(self.session)

    @property
    def playing(self):
        frames = self.client.frames
        return self.client.connected and frames and frames[-1].tick >= self.storm.newest_tick - 1

    def call(self, command, **arguments):
        call = Call(next(self.bots.numbers), command, arguments)
        self.session.calls.append(call)
        self.storm.note(f"{self.name} calls {command} {call.n} {arguments}")
        self.unanswered[self.client.call(command, n=call.n, **arguments)] = call

    def resume(self):
        self.session.interrupted = True
        gateway = self.storm.any_gateway()
        if self.client.core.welcome and gateway != self.client.socket.address.number:
            self.storm.count("resume through another gateway", self.name)
        if self.client.core.welcome:
            self.client.core.version = 1 if len(self.session.frames) % 3 == 0 else 2
        self.storm.world.resume(self.client, gateway=gateway)

    def _check_description(self, description):
        self.awaits_description = False
        self.storm.counts["description"] += 1
        kinds = {kind["name"]: kind for kind in description["kinds"]}
        shown = {shown["name"] for shown in kinds[self.client.me.kind]["properties"]}
        if shown != self.client.me.props.keys():
            self.storm.trace.errors.append(f"{self.name} is not as described: {shown}")

    def _record_frame(self, client, frame):
        if frame.snapshot and not self.awaits_description:
            self.awaits_description = True
            client.describe(self._check_description)
        me, session = client.me, self.session
        session.entity = me.id
        latest = {e.id: e.props["latest"] for e in (me, *client.entities.values())}
        shouts = [event.fields["n"] for event in frame.events if event.name == "shouted"]
        heard = [event.fields["n"] for event in frame.events if event.name == "said"]
        self.storm.counts["line heard"] += len(heard)
        traders = [e for e in (me, *client.entities.values()) if "stall" in e.props]
        bags = [(e.id, name, e.props[name]) for e in traders for name in BAGS if name in e.props]
        seen = me.position, me.props["gold"], latest, frame.destroyed, shouts, heard, bags
        session.frames.append(SeenFrame(frame.tick, *seen))
        while client.results:
            number, result = client.results.popitem()
            call = self.unanswered.pop(number)
            call.results.append((result.error, result.value))
            if call.command == "craft" and result.error is None:
                self.bots.crates.append(result.value[1])


class Bots:
    def __init__(self, storm, size):
        self.storm, self.random = storm, storm.random
        self.names = [f"p{number}" for number in range(size)]
        self.numbers = itertools.count(1)
        self.active = []
        """The bots whose sessions have not ended."""
        self.crates = []

    def act(self, chance):
        for bot in list(self.active):
            while self.random.random() < chance:
                [chosen] = self.random.choices(list(ACTIONS), list(ACTIONS.values()))
                chosen(bot, self.random)

    def reconnect(self, chance):
        """Resume the bots that have lost a connection, and log in the players who have none."""
        for bot in [bot for bot in self.active if not bot.client.connected]:
            ending = bot.client.core.ending
            if ending and ending.code not in RESUMABLE:
                bot.session.ending = ending.code
                self.active.remove(bot)
                self.storm.count(f"session {ending.code}", bot.name)
            elif self.random.random() < chance:
                bot.resume()
        for name in self.names:
            if all(bot.name != name for bot in self.active) and self.random.random() < chance:
                self.log_in(name)

    def log_in(self, name):
        banned = self.random.random() < 0.15
        self.storm.note(f"{name} logs in{', and is banned' * banned}")
        self.active.append(Bot(self, name, banned))
        logins = [v for v in self.storm.trace.sessions if v.name == name and not v.banned]
        if len(logins) > 1:
            for session in logins:
                session.interrupted |= any(v is not session and v.ending is None for v in logins)

    def unsettled(self):
        """The players who are not playing normally yet, or have a call unanswered."""
        names = [bot.name for bot in self.active]
        waiting = [
            g.name for g in self.active if g.unanswered or g.awaits_description or not g.playing
        ]
        return [name for name in self.names if names.count(name) != 1 or name in waiting]

    def note_views(self):
        for bot in self.active:
            seen = bot.client.entities.values()
            bot.session.view = {e.id: (e.position, dict(e.props)) for e in seen}
            if bot.client.core.version == 1:
                bot.session.terrain = None
            elif terrain := bot.client.core.terrain:
                x0, y0, x1, y1 = map(int, terrain.known)
                points = ((x + 0.5, y + 0.5) for x in range(x0, x1, 2) for y in range(y0, y1, 2))
                bot.session.terrain = {point: terrain.is_free(*point) for point in points}

    def somewhere(self):
        """A random point, which is usually near a border."""
        x0, y0, x1, y1 = self.random.choice(list(self.storm.world.store.regions.bounds.values()))
        settings, random = self.storm.world.settings, self.random
        x, y = random.uniform(x0, x1), random.uniform(y0, y1)
        if random.random() < 0.7 and x0 > 0:
            x = x0 + random.uniform(-12, 12)
        elif random.random() < 0.7 and y0 > 0:
            y = y0 + random.uniform(-12, 12)
        x, y = min(max(x, 1), settings.width - 1), min(max(y, 1), settings.height - 1)
        return {"x": round(x, 4), "y": round(y, 4)}


@action(8)
def walk(bot, random):
    goal = bot.bots.somewhere()
    bot.storm.note(f"{bot.name} walks to {goal}")
    bot.client.move_to(**goal)


@action(3)
def steer(bot, random):
    """For a moment, towards a border. The protocol's version may change meanwhile."""
    if bot.client.core.me:
        (x, y), goal = bot.client.me.position, bot.bots.somewhere()
        bot.storm.note(f"{bot.name} steers towards {goal}")
        bot.client.steer(goal["x"] - x, goal["y"] - y, random.choice([None, 1.0]))
        bot.storm.network.at(bot.storm.now + random.random(), lambda: bot.client.steer(0, 0))


@action(5)
def teleport(bot, random):
    bot.call("jump", **bot.bots.somewhere())


@action(6)
def pay(bot, random):
    to = random.choice([*bot.bots.names, "nobody"])
    for _ in range(random.choice([1, 1, 3])):
        bot.call("pay", to=to, amount=random.randint(1, 9))


@action(5)
def trade(bot, random):
    bot.call("buy", to=random.choice(["north", "south"]), amount=random.randint(1, 9))


@action(3)
def order(bot, random):
    bot.call("order")


@action(3)
def be_called_by_the_shop(bot, random):
    """Sometimes just as it logs out, so that the call races its logout and its next login."""
    if random.random() < 0.2:
        log_out(bot, random)
    bot.storm.outside.call(bot.name, random.choice(["grant", "sell"]), next(bot.bots.numbers))


@action(3)
def craft(bot, random):
    me = bot.client.core.me
    if me and random.random() < 0.5:
        x, y = (round(min(max(along, 1), 100), 4) for along in me.position)
        bot.call("craft", x=x, y=y, amount=5)
    else:
        bot.call("craft", amount=5, **bot.bots.somewhere())


@action(4)
def strike(bot, random):
    in_view = [e.id for e in bot.client.entities.values() if e.kind == "Crate"]
    if crates := in_view or bot.bots.crates:
        bot.call("strike", to=random.choice(crates), amount=2, fatal=random.random() < 0.6)


@action(2)
def swing(bot, random):
    bot.client.core.render_tick()
    bot.call("swing")


@action(2)
def set_timer(bot, random):
    bot.call("remind", seconds=round(random.uniform(0, 0.8), 2))


@action(2)
def join_or_leave_group(bot, random):
    bot.call("club", group=random.choice(["owls", "larks"]))


@action(2)
def shout(bot, random):
    bot.call("shout")


@action(1.2)
def drop_socket(bot, random):
    if bot.client.connected:
        bot.storm.count("dropped socket", bot.name)
        bot.client.socket.drop()


@action(0.5)
def resume_with_the_old_socket_open(bot, random):
    if bot.client.connected and bot.client.core.welcome:
        bot.storm.count("half-open socket", bot.name)
        bot.resume()


@action(0.5)
def log_out(bot, random):
    bot.storm.note(f"{bot.name} logs out")
    bot.session.interrupted = True
    bot.client.log_out()


@action(0.8)
def get_kicked(bot, random):
    bot.call("offend", judge=random.choice(["command", "command", "message", "timer", "on_join"]))
    for follow_up in random.sample([walk, pay, shout], 3):
        follow_up(bot, random)


@action(0.3)
def get_kicked_by_an_operator(bot, random):
    if (entity := bot.session.entity) is None:
        return
    bot.storm.note(f"an operator kicks {bot.name}")
    bot.storm.trace.operator_targets.append(entity)
    shout(bot, random)
    for address, process in bot.storm.network.processes.items():
        if address.role is Role.REGION:
            process.machine.receive(COORDINATOR, Examine(b"", entity, ""), bot.storm.now)


@action(0.5)
def replace_own_login(bot, random):
    bot.bots.log_in(bot.name)
