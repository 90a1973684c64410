import pytest

from cluster.cli.backup import back_up_world, restore_world
from cluster.config import find_world
from cluster.errors import UserError
from cluster.run.files import RunFiles
from cluster.store import open_store
from tests.postgres import PASSWORD


def test_a_running_world_can_be_backed_up_and_not_restored(store_location, tmp_path, capsys):
    (tmp_path / "world.toml").write_text(f'[cluster]\nstore = "{store_location}"')
    world, copy = find_world(tmp_path / "world.toml"), tmp_path / "copy"
    with pytest.raises(UserError, match="nothing to back up"):
        back_up_world(world, copy, False)
    open_store(world.store, world.settings, 1, 0.0).close()
    with RunFiles(world).acquire():
        back_up_world(world, copy, False)
        with pytest.raises(UserError, match="is running"):
            restore_world(world, copy, True)
    restore_world(world, copy, True)

    assert world.state_file("log").parent == tmp_path / "state"
    assert PASSWORD not in capsys.readouterr().out + repr(world.store) + repr(world.file)
