"""The store goes back under a world that plays, and gets a new process at the same time."""

import pytest

from cluster.coordinator.machine import DesiredState
from cluster.simulation.network import LinkConditions
from cluster.simulation.pool import SimulatedPool
from shard.machine import COORDINATOR, STORE, gateway_address, region_address
from shard.messages.storage import Commit, generation_of
from tests.cluster.simulation.trading import MERCHANTS, PURSE, Merchant, TradingWorld

ALL_GOLD = MERCHANTS * PURSE


@pytest.fixture(params=[1, 4])
def shards(request):
    return request.param


@pytest.fixture
def path(tmp_path):
    return tmp_path / "world.db"


def generations(world):
    return {generation_of(shard.epoch) for shard in world.shards.values()}


def stored_ids(world):
    return {entity for entity, *_ in world.store.rows("entities")}


def test_every_region_loads_again_once_and_players_play_on(shards, path):
    world = TradingWorld(shards, path)
    ann = world.join("ann")
    older = world.copy_file()
    assert world.answer(ann, "earn").value == 1
    world.step(10)
    world.move_store(older)
    fenced = world.replace_fenced(ticks=30)

    assert sorted(number for number, _ in fenced) == list(range(shards))
    assert all("lost commits" in reason for _, reason in fenced)
    assert world.answer(ann, "earn").value == 1
    assert world.stored_gold() == ALL_GOLD + 1
    assert {owned.id for _, owned in world.entities()} == stored_ids(world)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 12))]
)
def test_gold_is_kept_whatever_is_lost_and_whoever_restarts(shards, path, seed):
    world = TradingWorld(shards, path, seed=seed)
    random, network = world._random, world.network
    ann = world.join("ann")
    network.conditions = LinkConditions(drop=0.03, late=0.1, repeat=0.05)

    def restart_some(chance):
        for region in world.shards:
            if random.random() < chance:
                world.start(region_address(region))

    for loss in range(2):
        world.replace_fenced(ticks=random.randrange(1, 15))
        network.run_until(network.now + random.uniform(0, 0.05))
        older = world.copy_file(f"{loss}.db")
        restart_some(0.2)
        network.run_until(network.now + random.choice([0.003, 0.02, 0.06, 0.5]))
        world.move_store(older)
        restart_some(0.4)
    network.conditions = LinkConditions()
    world.replace_fenced(ticks=50)

    assert world.replace_fenced(ticks=5) == []
    assert len(generations(world)) == 1
    assert world.answer(ann, "earn").value == 1
    assert world.stored_gold() == ALL_GOLD + 1
    assert len(stored_ids(world)) == MERCHANTS + 1


@pytest.mark.parametrize("open_is_lost", [False, True])
def test_a_neighbour_notices_when_only_a_region_that_restarts_has_lost_commits(path, open_is_lost):
    world, ids = TradingWorld(4, path, merchants=0), []
    ann = world.join("ann", at=[195, 190])
    world.as_game(0, lambda game: ids.append(game.spawn(Merchant(at=(205, 190)))))
    world.step(5)
    [merchant] = ids
    [east] = (region for region, owned in world.entities() if owned.id == merchant)

    def others_wait(sender, sent):
        return sender.number == east or not isinstance(sent.message, Commit)

    world.network.filters.append(others_wait)
    older = world.copy_file()
    if open_is_lost:
        world.start(region_address(east))
        world.step(2)
    world.as_game(east, lambda game: game.send(merchant, Merchant.vanish))
    world.step(4)
    assert merchant not in stored_ids(world)
    world.move_store(older)
    world.start(region_address(east))
    world.network.filters.remove(others_wait)
    fenced = world.replace_fenced()

    assert sorted(number for number, _ in fenced) == [0, 1, 2, 3]
    assert merchant in ann.entities


def test_a_call_that_was_under_way_and_is_lost_ends_as_unknown(shards, path):
    world = TradingWorld(shards, path)
    ann, older = world.join("ann"), world.copy_file()
    call = ann.call("greet", merchant=min(stored_ids(world)))
    world.step_until(lambda: ann.core.applied == call)
    assert call not in ann.results
    world.move_store(older)
    world.replace_fenced(ticks=30)

    assert ann.results[call].error == "unknown"
    assert world.answer(ann, "earn").value == 1


def test_a_session_that_changes_its_connection_across_the_loss_must_log_in_again(shards, path):
    world = TradingWorld(shards, path, gateways=2)
    ann, bob, older = world.join("ann"), world.join("bob", gateway=1), world.copy_file()
    world.step(2)
    world.kill(gateway_address(0))
    world.move_store(older)
    world.replace_fenced(ticks=30)
    world.answer(bob, "earn")
    world.start(gateway_address(0))
    bob.lose(bob.socket)
    for client in (ann, bob):
        world.resume(client)
    world.step(10)

    assert ann.core.ending.code == "expired"
    assert world.answer(world.join("ann"), "earn").value == 1
    assert world.answer(bob, "earn").value == 2


@pytest.mark.parametrize("regions_restart", [pytest.param(False, marks=pytest.mark.long), True])
def test_a_lost_login_ends_and_never_gets_the_player_of_another(shards, path, regions_restart):
    world = TradingWorld(shards, path, gateways=2)
    older = world.copy_file()
    bob = world.join("bob")
    world.network.sever(gateway_address(0), STORE, 1.0)
    for region in world.shards:  # so that the store answers a login before it knows of its loss
        world.network.sever(region_address(region), STORE, 0.1)
    world.move_store(older)
    for region in world.shards if regions_restart else ():
        world.start(region_address(region))
    eve = world.connect("eve", gateway=1)
    bob.call("earn")
    world.replace_fenced()

    assert eve.me.id == bob.me.id
    assert not bob.connected
    assert (eve.me.props["name"], eve.me.props["gold"]) == ("eve", 0)
    assert bob.me.props["name"] == "bob"


@pytest.mark.parametrize(("before", "after"), [(1, 4), (4, 1)])
def test_the_coordinator_follows_the_store_back_at_once_and_remembers_a_drain(
    path, before, after, caplog
):
    world = TradingWorld(before, path)
    ann, older = world.join("ann"), world.copy_file()
    pool = SimulatedPool(world, DesiredState(balance=False))
    pool.set_goal(shards=after, drained=("old node",))
    world.step_until(lambda: pool.coordinator.work_left is None)
    world.move_store(older)
    world.replace_fenced(ticks=20)
    assert pool.coordinator.current.generation == 1
    world.step_until(lambda: pool.coordinator.work_left is None)
    world.kill(COORDINATOR)
    restarted = SimulatedPool(world, DesiredState(balance=False)).coordinator
    world.step_until(lambda: restarted.current)

    assert (len(world.shards), generations(world)) == (before, {1})
    assert restarted.goal.drained == ("old node",)
    assert world.answer(ann, "earn").value == 1
    assert world.stored_gold() == ALL_GOLD + 1
    assert caplog.text.count("has lost commits") == 1
