"""Small simulated worlds, and short ways to act in them."""

from typing import Any, NamedTuple

from cluster.simulation import Simulation
from shard.cameras import Camera
from shard.game.rules import Rules
from shard.messages.storage import Commit
from shard.settings import WorldSettings
from shard.views import View
from tests.cluster.simulation import playground
from tests.cluster.simulation.oracle import Oracle

RULES = Rules.from_module(playground)


class EntityState(NamedTuple):
    """A copy of an entity in the region that owns it, on one tick."""

    id: int
    region: int
    kind: str
    position: tuple[float, float]
    altitude: float
    view: View | None
    """This field and the next three hold what the game has set, even if it is not in effect yet."""
    camera: Camera | None
    groups: tuple[str, ...]
    revealed_to: tuple[int, ...]
    props: dict[str, Any]
    teleporting: bool


def entity_states(world, region):
    """The entities that a region owns now."""
    running = world.shards[region].region
    if running is None:
        return []
    states, positions = [], running.table.positions.tolist()
    for e in (e for e in running.entities.values() if not e.kind.is_service):
        x, y, z = positions[e.row]
        senses = e.view, e.camera, e.groups, e.revealed_to
        props, teleporting = e.kind.copies(e.props), e.id in running.teleporting
        states.append(
            EntityState(e.id, region, e.kind.name, (x, y), z, *senses, props, teleporting)
        )
    return states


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
        self.on_commit = None
        """Called with the tick and a region's entities, as that region commits each tick."""
        self._reported_ticks = {}
        self.network.filters.append(self._report_commit)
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
        return [r for r in self.shards if any(s.id == entity for s in entity_states(self, r))]

    def next_states(self):
        """Run a tick, and return every entity as its owner had it then."""
        everyone = []
        self.on_commit = lambda _, states: everyone.extend(states)
        self.step()
        self.on_commit = None
        return everyone

    def total(self, counter):
        return sum(getattr(shard.stats, counter) for shard in self.shards.values())

    def _report_commit(self, sender, envelope):
        commit = envelope.message
        if isinstance(commit, Commit) and commit.tick != self._reported_ticks.get(sender.number):
            self._reported_ticks[sender.number] = commit.tick
            if self.on_commit:
                self.on_commit(commit.tick, entity_states(self, sender.number))
        return True


def enters(client, entity):
    return sum(frame.entered.count(entity) for frame in client.frames)


def leaves(client, entity):
    return sum(frame.left.count(entity) for frame in client.frames)
