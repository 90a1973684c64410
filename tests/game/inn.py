"""A game that records all that runs of its players, and a world whose logins a test can delay."""

from shard.machine import COORDINATOR
from shard.messages.operation import Examine
from shard.messages.players import Inputs
from tests.game.workshop import SCRIPTS, script
from worldshard import Entity, Game, Player, Refused, Service, View, command, message, server
from worldshard.testing import Client, World

HOME, FAR = (100, 100), (300, 300)
"""In different regions on four shards."""

RAN = []
"""What has run of Ann, whether or not it was stored."""
ADMITTED = []
HOOKS = {}
"""By name: what one of Ann's hooks does besides."""


class Scripted:
    @message
    def run(self, code: int):
        return SCRIPTS[code](self)


class Lodger(Scripted, Player):
    speed = 20.0
    name: str = server("")

    @command
    def do(self, code: int):
        return SCRIPTS[code](self)

    @command
    def order(self, text: str):
        self.note(text)

    @message
    def note(self, text: str):
        if self.name == "ann":
            RAN.append(text)
            self.emit_to_owner(text)
            HOOKS.get(text, id)(self)

    def on_spawn(self):
        HOOKS.get("spawn", id)(self)

    def on_join(self):
        self.note("join")

    def on_logout(self):
        self.note("logout")

    def on_move(self, x, y):
        self.note("move")

    def on_arrive(self):
        self.note("arrive")

    def on_lost(self, target):
        self.note("lost")

    def on_enter(self, other: Entity):
        if isinstance(other, Porter):
            self.note("enter")


class Porter(Scripted, Entity):
    first_view = View(30, 35)
    noticed: list[str] = server([])

    def on_spawn(self):
        self.set_trap(30, enter=self.caught)
        self.every(0.05, self.look)

    def on_enter(self, other: Lodger):
        self.noticed.append("view")

    def caught(self, other: Lodger):
        self.noticed.append("trap")

    def look(self):
        if self.nearby(Lodger) and "query" not in self.noticed:
            self.noticed.append("query")

    def answered(self, reply: str | None):
        self.noticed.append(f"reply {reply}")


class Clock(Scripted, Service):
    def strike(self):
        RAN.append((self.id, round(self.now, 3)))


class Tower(Scripted, Entity):
    schema_version = 1

    def strike(self):
        RAN.append((self.id, round(self.now, 3)))


class InnGame(Game):
    def admit(self, login):
        ADMITTED.append(login.name)
        if login.options.get("banned"):
            raise Refused("banned")

    def new_player(self, login):
        return Lodger(at=login.options.get("at", HOME), name=login.name)


class Inn(World):
    """A map of 400 by 400. With four shards the borders meet at (200, 200)."""

    def __init__(self, shards, **options):
        for record in (RAN, ADMITTED, HOOKS):
            record.clear()
        config = {
            "world": {"width": 400, "height": 400},
            "view": {"radius": 30, "leave_radius": 35},
            "camera": {"steering": True},
        }
        super().__init__(InnGame, shards=shards, config=config, **options)
        self.simulation = self._simulation
        self.loses_attaches = False
        self.simulation.network.filters.append(self._lose_attaches)

    def start_login(self, name="ann", **options):
        """Step until the player's region has had it from the store, and lose every attach."""
        self.loses_attaches = True
        client = self.simulation.connect(name, options)
        self.step(4)
        return client

    def finish_login(self, client):
        self.loses_attaches = False
        return Client(self.simulation, self.until, client)

    def have(self, target, code):
        self.send(target, Scripted.run, script(code))

    def kick_as_operator(self, entity):
        shard = self.simulation.shards[self.region_of(entity)]
        shard.receive(COORDINATOR, Examine(b"", entity, "out"), 0.0)

    def _lose_attaches(self, sender, envelope):
        if self.loses_attaches and isinstance(envelope.message, Inputs):
            envelope.message.attaches = []
        return True
