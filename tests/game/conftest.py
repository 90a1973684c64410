import pytest

from tests.game.workshop import Shop
from worldshard.testing import World


@pytest.fixture(autouse=True, scope="package")
def check_invariants():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(World, "_check_invariants", True)
        yield


@pytest.fixture
def world(shards):
    return Shop(shards)
