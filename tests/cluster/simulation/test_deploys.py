"""The steps of a deploy, with the production coordinator. Its faults are in the storms."""

import sys
from types import ModuleType

import pytest

from cluster.coordinator.machine import DesiredState
from cluster.coordinator.rollout import LEASE_SECONDS, DeployState
from cluster.simulation import Simulation
from cluster.simulation.pool import SimulatedPool
from cluster.simulation.tasks import Replacement
from shard.game.code import GameCode
from shard.game.rules import Rules
from shard.machine import COORDINATOR, region_address
from shard.settings import WorldSettings

SETTINGS = WorldSettings(width=200, height=100)

OLD = """
from worldshard import *

@task
def mint(amount: int) -> int:
    return amount

class Post(Entity):
    pass

class Hero(Player):
    gold: int = public(5)
    log: list[str] = owner([])

    def on_leave(self, other: Entity) -> None:
        self.log.append("left")

    @command
    def posts(self) -> list[object]:
        return ["old", len(self.nearby(Post))]

    @command
    def begin(self) -> Pending[int]:
        self.after(2, self.ring)
        return self.run_task(mint, amount=7).then(self.minted)

    @command
    def give(self, to: int) -> None:
        self.send(to, Hero.gift, amount=1)

    @message
    def gift(self, amount: int) -> None:
        self.gold += amount

    def ring(self) -> None:
        self.log.append("old ring")

    def minted(self, amount: int) -> int:
        self.gold += amount
        return self.gold

class Rules(Game):
    def populate(self):
        self.spawn(Post(at=(95, 50)))
        self.spawn(Post(at=(105, 50)))

    def new_player(self, login):
        return Hero(at=login.options["at"])
"""

MIGRATION = """class Hero(Player):
    schema_version = 1

    @classmethod
    def migrate(cls, props, version):
        props["gold"] *= 100
"""

NEW = (
    OLD.replace("class Post", "class First(Entity):\n    pass\n\nclass Post")
    .replace("class Hero(Player):", MIGRATION)
    .replace('"old', '"new')
    .replace("    def ring(", '    @formerly("ring")\n    def chime(')
    .replace("self.ring", "self.chime")
)


class Deploying:
    def __init__(self, monkeypatch):
        self._monkeypatch = monkeypatch
        self.world = Simulation(SETTINGS, self._rules(OLD), shards=2, on_error=self._raise)
        self.restart_coordinator()
        self.ann, self.bob = (self.world.connect(f"{x}", {"at": (x, 50)}) for x in (90, 110))
        self.world.step(10)

    def restart_coordinator(self):
        self.rollout = SimulatedPool(self.world, DesiredState(balance=False)).coordinator.rollout

    def begin(self, source):
        version = str(len(self.world.versions))
        self.world.versions[version] = GameCode(SETTINGS, self._rules(source), version)
        deploy = self.rollout.begin(version, version, self.world.network.now)
        self.world.step_until(lambda: deploy.state in (DeployState.CHECKING, DeployState.FAILED))
        return deploy

    def finish(self):
        self.world.network.drive(COORDINATOR, self.rollout.confirm)
        self.world.step_until(lambda: not self.rollout.under_way)

    def result(self, client, number):
        self.world.step_until(lambda: number in client.results)
        assert client.results[number].error is None
        return client.results[number].value

    def posts(self):
        return [self.result(client, client.call("posts")) for client in (self.ann, self.bob)]

    def _rules(self, source):
        module = ModuleType("deployed_game")
        self._monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(source, vars(module))
        return Rules.from_module(module)

    def _raise(self, error):
        raise error


@pytest.fixture
def game(monkeypatch):
    return Deploying(monkeypatch)


def test_state_timers_tasks_and_calls_carry_over_and_nobody_leaves_a_view(game):
    game.world.tasks.replacements["mint"] = Replacement(lambda amount: amount, lambda: 1.5)
    waiting, seen = game.ann.call("begin"), set(game.ann.entities)
    game.world.step(3)
    deploy, before = game.begin(NEW), len(game.ann.frames)
    game.finish()
    assert deploy.state is DeployState.DONE
    assert game.posts() == [["new", 2], ["new", 2]]
    assert game.result(game.ann, waiting) == 507
    game.world.step(40)
    assert game.ann.me.props == {"gold": 507, "log": ["new ring"]}
    assert game.ann.entities[game.bob.me.id].props == {"gold": 500}
    assert set(game.ann.entities) == seen
    assert not any(frame.left for frame in game.ann.frames[before:])


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("def gift(", "def present(", "there is no Hero.gift"),
        ("gift(self, amount: int)", "gift(self, amount: str)", "amount"),
    ],
)
def test_a_message_sent_after_the_check_of_the_store_stops_the_deploy(game, old, new, reason):
    deploy = game.begin(OLD.replace(old, new).replace('"old', '"new'))
    game.ann.call("give", to=game.bob.me.id)
    game.finish()
    assert deploy.state is DeployState.FAILED
    assert reason in deploy.failure
    assert game.posts() == [["old", 2], ["old", 2]]
    assert game.bob.me.props["gold"] == 6


def test_going_back_is_refused_once_a_newer_state_is_stored(game):
    game.begin(NEW)
    game.finish()
    deploy = game.begin(OLD)
    game.ann.call("give", to=game.bob.me.id)
    game.finish()
    assert "stored by a newer Hero" in deploy.failure
    assert game.posts() == [["new", 2], ["new", 2]]


def test_a_region_that_is_replaced_meanwhile_stops_the_deploy(game):
    deploy = game.begin(NEW)
    game.world.kill(region_address(1))
    game.finish()
    assert "region-1 got a new process" in deploy.failure
    assert game.posts() == [["old", 2], ["old", 2]]


def test_a_deploy_whose_command_has_gone_ends_by_itself(game):
    deploy = game.begin(NEW)
    deploy.asked_at -= LEASE_SECONDS
    game.world.step(5)
    assert "has gone" in deploy.failure


@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_new_coordinator_ends_a_pause_with_the_version_that_is_recorded(game, is_recorded):
    deploy = game.begin(NEW)
    game.world.network.drive(COORDINATOR, game.rollout.confirm)
    game.world.network.run_until(game.world.network.now + 0.005)
    game.world.network.kill(COORDINATOR)
    game.world.step(10)
    assert all(shard.paused_after for shard in game.world.shards.values())
    if is_recorded:
        game.world.set_version(deploy.version)
    game.restart_coordinator()
    game.world.step(10)
    assert game.posts() == [["new" if is_recorded else "old", 2]] * 2
