"""What later versions of Python do differently."""

import gc
import sys
import warnings

import pytest

from worldshard.testing import World

USES_CLASSES_BEFORE_THEY_EXIST = """
from dataclasses import dataclass

from worldshard import Game, Player, command, formerly, public, task


@task
def forge(weight: int) -> Sword:
    return Sword(weight)


class Hero(Player):
    sword: Sword | None = public(None)

    @command
    @formerly("take")
    def wield(self, sword: Sword) -> Sword:
        self.sword = sword
        return forge(sword.weight + 1)


@dataclass
class Sword:
    weight: int


class Smithy(Game):
    def new_player(self, login):
        return Hero(at=(1, 1))
"""


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are lazy from Python 3.14")
def test_an_annotation_may_name_a_later_class_without_quotes(tmp_path):
    (tmp_path / "smithy.py").write_text(USES_CLASSES_BEFORE_THEY_EXIST)
    (tmp_path / "world.toml").write_text('[world]\ngame = "smithy.py"')
    ann = World(tmp_path / "world.toml").join("ann")

    assert ann.call("wield", sword={"weight": 3}) == {"weight": 4}
    assert ann.me.props["sword"] == {"weight": 3}


@pytest.mark.skipif(sys.version_info < (3, 13), reason="SQLite warns from Python 3.13")
def test_a_test_world_that_is_dropped_gives_no_warning(tmp_path):
    (tmp_path / "world.toml").write_text('[world]\ngame = "demo"\n[game]\nnpcs = 0')
    gc.collect()
    with warnings.catch_warnings(record=True, action="always") as caught:
        World(tmp_path / "world.toml")
        gc.collect()
    assert not caught
