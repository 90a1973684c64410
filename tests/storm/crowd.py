"""The players of a storm, and what they do. Each `@action` is chosen by its weight."""

import itertools

from gateway.protocol.errors import RESUMABLE
from shard.machine import COORDINATOR, Role
from shard.messages.operation import Examine
from tests.storm.evidence import Call, Glance, Visit

ACTIONS = {}


def action(weight):
    def register(function):
        ACTIONS[function] = weight
        return function

    return register


class Guest:
    """One login's client, which writes what it is shown into its visit."""

    def __init__(self, crowd, name, banned):
        self.crowd, self.storm, self.name = crowd, crowd.storm, name
        number = crowd.names.index(name)
        self.visit = Visit(name, team=1 + number % 2, banned=banned)
        options = {"team": self.visit.team, "lookout": number % 3 == 0, "banned": banned}
        self.client = self.storm.world.connect(name, options, gateway=self.storm.any_gateway())
        self.client.on_frame = self._look
        self.client.on_bytes = self.visit.received.extend
        self.unanswered = {}
        self.storm.evidence.visits.append(self.visit)

    @property
    def playing(self):
        frames = self.client.frames
        return self.client.connected and frames and frames[-1].tick >= self.storm.newest_tick - 1

    def call(self, command, **arguments):
        call = Call(next(self.crowd.numbers), command, arguments)
        self.visit.calls.append(call)
        self.storm.tell(f"{self.name} calls {command} {call.n} {arguments}")
        self.unanswered[self.client.call(command, n=call.n, **arguments)] = call

    def resume(self):
        self.visit.interrupted = True
        gateway = self.storm.any_gateway()
        if self.client.core.welcome and gateway != self.client.socket.address.number:
            self.storm.hit("resume through another gateway", self.name)
        self.storm.world.resume(self.client, gateway=gateway)

    def _look(self, client, frame):
        me, visit = client.me, self.visit
        visit.entity = me.id
        latest = {e.id: e.props["latest"] for e in (me, *client.entities.values())}
        shouts = [event.fields["n"] for event in frame.events if event.name == "shouted"]
        visit.glances.append(
            Glance(frame.tick, me.position, me.props["gold"], latest, frame.destroyed, shouts)
        )
        while client.results:
            number, result = client.results.popitem()
            call = self.unanswered.pop(number)
            call.results.append((result.error, result.value))
            if call.command == "craft" and result.error is None:
                self.crowd.crates.append(result.value[1])


class Crowd:
    def __init__(self, storm, size):
        self.storm, self.random = storm, storm.random
        self.names = [f"p{number}" for number in range(size)]
        self.numbers = itertools.count(1)
        self.guests = []
        """Those whose logins have not ended."""
        self.crates = []

    def act(self, chance):
        for guest in list(self.guests):
            while self.random.random() < chance:
                [chosen] = self.random.choices(list(ACTIONS), list(ACTIONS.values()))
                chosen(guest, self.random)

    def come_back(self, chance):
        """Those who have lost a connection resume, and those with no login make one."""
        for guest in [guest for guest in self.guests if not guest.client.connected]:
            ending = guest.client.core.ending
            if ending and ending.code not in RESUMABLE:
                guest.visit.ending = ending.code
                self.guests.remove(guest)
                self.storm.hit(f"session {ending.code}", guest.name)
            elif self.random.random() < chance:
                guest.resume()
        for name in self.names:
            if all(guest.name != name for guest in self.guests) and self.random.random() < chance:
                self.log_in(name)

    def log_in(self, name):
        banned = self.random.random() < 0.15
        self.storm.tell(f"{name} logs in{', and is banned' * banned}")
        self.guests.append(Guest(self, name, banned))
        logins = [v for v in self.storm.evidence.visits if v.name == name and not v.banned]
        if len(logins) > 1:
            for visit in logins:
                visit.interrupted |= any(v is not visit and v.ending is None for v in logins)

    def restless(self):
        """Who is not simply playing, with every call answered."""
        names = [guest.name for guest in self.guests]
        waiting = [g.name for g in self.guests if g.unanswered or not g.playing]
        return [name for name in self.names if names.count(name) != 1 or name in waiting]

    def note_views(self):
        for guest in self.guests:
            seen = guest.client.entities.values()
            guest.visit.view = {e.id: (e.position, dict(e.props)) for e in seen}

    def somewhere(self):
        """Mostly near a border."""
        x0, y0, x1, y1 = self.random.choice(list(self.storm.world.store.regions.bounds().values()))
        settings, random = self.storm.world.settings, self.random
        x, y = random.uniform(x0, x1), random.uniform(y0, y1)
        if random.random() < 0.7 and x0 > 0:
            x = x0 + random.uniform(-12, 12)
        elif random.random() < 0.7 and y0 > 0:
            y = y0 + random.uniform(-12, 12)
        x, y = min(max(x, 1), settings.width - 1), min(max(y, 1), settings.height - 1)
        return {"x": round(x, 4), "y": round(y, 4)}


@action(8)
def walk(guest, random):
    goal = guest.crowd.somewhere()
    guest.storm.tell(f"{guest.name} walks to {goal}")
    guest.client.move_to(**goal)


@action(5)
def teleport(guest, random):
    guest.call("jump", **guest.crowd.somewhere())


@action(6)
def pay(guest, random):
    to = random.choice([*guest.crowd.names, "nobody"])
    for _ in range(random.choice([1, 1, 3])):
        guest.call("pay", to=to, amount=random.randint(1, 9))


@action(5)
def trade(guest, random):
    guest.call("buy", to=random.choice(["north", "south"]), amount=random.randint(1, 9))


@action(3)
def craft(guest, random):
    me = guest.client.core.me
    if me and random.random() < 0.5:
        x, y = (round(min(max(along, 1), 100), 4) for along in me.position)
        guest.call("craft", x=x, y=y, amount=5)
    else:
        guest.call("craft", amount=5, **guest.crowd.somewhere())


@action(4)
def strike(guest, random):
    in_view = [e.id for e in guest.client.entities.values() if e.kind == "Crate"]
    if crates := in_view or guest.crowd.crates:
        guest.call("strike", to=random.choice(crates), amount=2, fatal=random.random() < 0.6)


@action(2)
def set_timer(guest, random):
    guest.call("remind", seconds=round(random.uniform(0, 0.8), 2))


@action(2)
def join_or_leave_group(guest, random):
    guest.call("club", group=random.choice(["owls", "larks"]))


@action(2)
def shout(guest, random):
    guest.call("shout")


@action(1.2)
def drop_socket(guest, random):
    if guest.client.connected:
        guest.storm.hit("dropped socket", guest.name)
        guest.client.socket.drop()


@action(0.5)
def resume_with_the_old_socket_open(guest, random):
    if guest.client.connected and guest.client.core.welcome:
        guest.storm.hit("half-open socket", guest.name)
        guest.resume()


@action(0.5)
def log_out(guest, random):
    guest.storm.tell(f"{guest.name} logs out")
    guest.visit.interrupted = True
    guest.client.log_out()


@action(0.8)
def get_kicked(guest, random):
    guest.call("offend", judge=random.choice(["command", "command", "message", "timer", "on_join"]))
    for follow_up in random.sample([walk, pay, shout], 3):
        follow_up(guest, random)


@action(0.3)
def get_kicked_by_an_operator(guest, random):
    if (entity := guest.visit.entity) is None:
        return
    guest.storm.tell(f"an operator kicks {guest.name}")
    guest.storm.evidence.operator_targets.append(entity)
    shout(guest, random)
    for address, process in guest.storm.network.processes.items():
        if address.role is Role.REGION:
            process.machine.receive(COORDINATOR, Examine(b"", entity, ""), guest.storm.now)


@action(0.5)
def replace_own_login(guest, random):
    guest.crowd.log_in(guest.name)
