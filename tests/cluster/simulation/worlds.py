"""Small simulated worlds, and short ways to act in them."""

from cluster.simulation import Simulation
from shard.game import Rules
from shard.settings import WorldSettings
from shard.views import View
from tests.cluster.simulation import playground
from tests.cluster.simulation.oracle import Oracle

RULES = Rules.from_module(playground)


class World(Simulation):
    """The playground on a map of 400 by 400. With four shards the borders meet at (200, 200)."""

    def __init__(
        self,
        shards,
        *,
        runners=0,
        sprites=0,
        seed=0,
        gateways=1,
        checked=True,
        plan=None,
        **settings,
    ):
        defaults = {"width": 400, "height": 400, "view": View(30, 35), "grace": 2.0}
        settings = WorldSettings(
            **defaults | settings, game={"runners": runners, "sprites": sprites}, seed=seed
        )
        super().__init__(settings, RULES, shards=shards, gateways=gateways, seed=seed)
        self.oracle = Oracle(self, playground.PUBLIC_PROPERTIES, plan) if checked else None

    def join(self, name, x, y, gateway=0):
        client = self.connect(name, {"at": [x, y]}, gateway=gateway)
        if self.oracle:
            self.oracle.watch(client)
        self.step_until(lambda: client.frames)
        return client

    def answer(self, client, command, **arguments):
        number = client.call(command, **arguments)
        self.step_until(lambda: number in client.results)
        return client.results[number]

    def do(self, client, command, **arguments):
        result = self.answer(client, command, **arguments)
        assert result.error is None, result
        return result.value

    def walk(self, client, x, y):
        client.move_to(x, y)
        self.step_until(lambda: client.me.position == (x, y))

    def owners(self, entity):
        return [r for r in self.shards if any(s.id == entity for s in self.entity_states(r))]

    def next_states(self):
        """Run a tick, and return every entity as its owner had it then."""
        everyone = []
        self.on_commit = lambda _, entity_states: everyone.extend(entity_states)
        self.step()
        self.on_commit = None
        return everyone

    def total(self, counter):
        return sum(getattr(shard.stats, counter) for shard in self.shards.values())


def enters(client, entity):
    return sum(frame.entered.count(entity) for frame in client.frames)


def leaves(client, entity):
    return sum(frame.left.count(entity) for frame in client.frames)
