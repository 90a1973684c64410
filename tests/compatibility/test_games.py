"""The release's examples and tests of the game API pass with today's `worldshard`."""

import os
import re
import subprocess
import sys

import pytest

from tests.compatibility.release import ROOT, extract

pytestmark = pytest.mark.long

USE_INTERNALS = [
    "tests/game/test_changes.py",
    "tests/game/test_cost.py",
    "tests/game/test_hiding.py",
    "tests/game/test_mistakes.py::test_a_class_that_would_not_do_what_it_says_fails_the_check",
    "tests/game/test_mistakes.py::test_state_on_the_game_class_fails_the_check",
    "tests/game/test_mistakes.py::test_enum_keys_and_new_types_can_be_stored",
    "tests/game/test_requests.py::test_an_outage_and_then_a_crash_use_none_of_a_calls_time",
    "tests/game/test_requests.py::test_messages_past_the_limit_of_an_inbox_come_back",
    "tests/game/test_test_world.py::test_the_seed_is_the_world_files_unless_one_is_given",
]

CORRECTED = {}
"""Released tests that expect a wrong result, each with what is wrong about it."""

INTERNAL_IMPORT = re.compile(r"^from (cluster|gateway|shard)\b.*", re.MULTILINE)

CONFTEST = """
import pytest

import worldshard

assert worldshard.__file__ == {todays!r}


@pytest.fixture(params=[1, 4], ids=["one shard", "four shards"])
def shards(request):
    return request.param


@pytest.fixture
def free_ports():
    return lambda count: {port}
"""


@pytest.fixture
def run_released_tests(tmp_path, free_ports):
    """In a folder that has none of the release's server.

    Its tests lose their imports of internal names, so one that needs any fails until it is listed.
    Their conftest.py has such imports too, and gives way to one with the two fixtures they use.
    """
    folder = extract(tmp_path, "examples", "tests", "docs/tutorial.md", "pyproject.toml")
    for path in folder.glob("tests/game/*.py"):
        text = INTERNAL_IMPORT.sub("", path.read_text())
        text = text.replace("1 to 256 shards", "1 to 1024 shards")  # that limit has been raised
        path.write_text(text.replace('"shard.play.', '"shard.runtime.'))  # one shortens a time-out
    todays = str(ROOT / "worldshard" / "__init__.py")
    (folder / "tests/conftest.py").write_text(CONFTEST.format(todays=todays, port=free_ports(2)))
    options = [
        f"--{'deselect' if '::' in test else 'ignore'}={test}"
        for test in (*USE_INTERNALS, *CORRECTED)
    ]

    def run(tests):
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "--tb=short", *options, tests],
            cwd=folder,
            env=os.environ | {"PYTEST_ADDOPTS": ""},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    return run


@pytest.mark.parametrize("tests", ["tests/game", "tests/examples"])
def test_the_released_tests_pass_in_the_test_world(run_released_tests, tests):
    run_released_tests(tests)


@pytest.mark.xdist_group("system")
def test_the_released_rpg_plays_as_a_real_world(run_released_tests):
    test = "test_two_heroes_trade_form_a_party_and_one_enters_the_dungeon"
    run_released_tests(f"tests/system/test_examples.py::{test}")
