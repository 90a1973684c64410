"""A library that counted as a game's own would be imported twice, which Numba does not survive."""

import importlib
import sys

import pytest

from cluster.config import find_world
from cluster.game_code.sources import modules_elsewhere


@pytest.mark.parametrize(("folder", "is_bundled"), [("site-packages", False), ("common", True)])
def test_libraries_of_another_environment_stay_out(tmp_path, monkeypatch, folder, is_bundled):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "layered.py").write_text("")
    (tmp_path / "world.toml").write_text("")
    monkeypatch.syspath_prepend(tmp_path / folder)
    importlib.import_module("layered")
    try:
        found = modules_elsewhere(find_world(tmp_path / "world.toml"), ["layered"])
    finally:
        del sys.modules["layered"]
    assert bool(found) == is_bundled
