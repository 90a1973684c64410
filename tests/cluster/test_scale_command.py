"""What `worldshard scale` makes of the status in which the world comes to rest."""

import pytest

from cluster.cli import scale as command
from cluster.errors import UserError


@pytest.fixture
def world(world_of, monkeypatch):
    """It ends on 2 shards and 1 gateway, whatever it is asked for."""
    status = {"changing": None, "regions": [{}, {}], "gateways": [{}]}
    monkeypatch.setattr(command, "send_command", lambda *_: {"shards": 1, "gateways": 1})
    monkeypatch.setattr(command, "fetch_status", lambda _: status)
    return world_of('[world]\ngame = "demo"')


@pytest.mark.parametrize(("shards", "gateways"), [(2, None), (None, 1), (2, 1)])
def test_it_succeeds_when_the_world_is_as_it_asked(world, capsys, shards, gateways):
    command.scale(world, shards, gateways, wait=20)
    assert "runs on 2 shards and 1 gateway." in capsys.readouterr().out


@pytest.mark.parametrize(("shards", "gateways"), [(3, None), (None, 2), (2, 2)])
def test_it_fails_when_its_goal_was_lost_or_overtaken(world, shards, gateways):
    with pytest.raises(UserError, match="runs on 2 shards and 1 gateway, because its goal"):
        command.scale(world, shards, gateways, wait=20)
