"""Every release opens and plays the worlds that earlier ones stored."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from cluster.config import find_world
from cluster.config.game import load_rules
from cluster.simulation import Simulation
from cluster.store.backup import restore
from cluster.store.format import current_format

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.mark.parametrize("version", range(1, current_format() + 1))
def test_a_world_of_each_format_plays_on(version, store_location):
    backup = FIXTURES / f"format-{version}" / "world.backup"
    described = find_world(backup.with_name("world.toml"))
    if isinstance(store_location, Path):  # as the store that the release finds
        store_location.parent.mkdir()
        shutil.copy(backup, store_location)
    else:
        restore(store_location, described.settings, backup, overwrite=False)
    errors = []
    seed = 1  # with that of make.py, new regions would draw the nonces of the stored ones
    world = Simulation(
        described.settings,
        load_rules(described),
        store=store_location,
        seed=seed,
        on_error=errors.append,
    )
    with closing(world.store):
        world.step_until(lambda: all(shard.running for shard in world.shards.values()))
        ann, bob, cy = map(world.connect, ("ann", "bob", "cy"))
        world.step_until(lambda: ann.frames and bob.frames and cy.frames)
        world.step(45)
        gulls = [r for _, r in world.entities() if r.kind.name == "Gull"]

    assert [sailor.me.props["gold"] for sailor in (ann, bob, cy)] == [85, 93, 107]
    assert list(ann.me.props["receipts"]) == [10, 15]
    assert bob.me.id in ann.entities
    assert [gull.props["cries"] >= 5 for gull in gulls] == [True] * 4
    assert errors == []
