import subprocess
import sys

import pytest

from cluster.config import find_world
from cluster.errors import UserError
from cluster.launch.control import fetch_status, find_running_world, stop_world
from cluster.logs.reading import new_lines
from cluster.logs.writing import rotate
from cluster.operating_system.processes import ProcessId
from cluster.run.files import Run, RunFiles


@pytest.fixture
def world(world_of):
    return world_of()


@pytest.fixture
def sleeper():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as child:
        yield child
        child.kill()


def leave_record(world, process):
    files = RunFiles(world)
    with files.acquire():
        files.write(Run("old", world.name, str(world.path), 1, process, [process]))
    return files


def test_down_ends_what_a_killed_run_left_behind(world, sleeper):
    files = leave_record(world, ProcessId.of(sleeper.pid))
    assert not stop_world(world, lambda: None)
    assert sleeper.wait(30) == -9
    assert files.read() is None


def test_a_process_that_reuses_a_recorded_id_is_left_alone(world, sleeper):
    leave_record(world, ProcessId(sleeper.pid, "an earlier birth"))
    assert not stop_world(world, lambda: None)
    assert sleeper.poll() is None


@pytest.mark.parametrize("typo", ["shrads = 4", "shards = four", "shards = 0", "[veiw"])
def test_a_typo_in_the_file_does_not_hide_a_running_world(tmp_path, typo):
    path, right = tmp_path / "w.toml", "[world]\nname = 'w'\n[cluster]\nstore = 'its.db'\n"
    path.write_text(right)
    world, warnings = find_world(path), []
    path.write_text(right + typo)
    with pytest.raises(UserError, match="line 5"):
        find_running_world(path, warnings.append)
    leave_record(world, ProcessId.own())
    found = find_running_world(path, warnings.append)
    assert (found.name, found.store) == ("w", tmp_path / "its.db")
    assert ["line 5" in warning for warning in warnings] == [True]


def test_a_typo_in_the_stores_key_does_not_lead_to_another_world(world, tmp_path):
    leave_record(world, ProcessId.own())
    (tmp_path / "other.toml").write_text("[cluster]\nstor = 'other.db'")
    with pytest.raises(UserError, match="did you mean store"):
        find_running_world(tmp_path / "other.toml", print)


def test_a_record_without_its_lock_is_not_a_running_world(world):
    leave_record(world, ProcessId.own())
    with pytest.raises(UserError, match="is not running"):
        fetch_status(world)


def test_a_command_does_not_reach_another_world_that_has_the_same_store(world, sleeper, tmp_path):
    (tmp_path / "other.toml").write_text('[world]\nname = "other"')
    other = find_world(tmp_path / "other.toml")
    with leave_record(world, ProcessId.of(sleeper.pid)).acquire():
        with pytest.raises(UserError, match="in use by another world, 'demo'"):
            stop_world(other, lambda: None)
        assert sleeper.poll() is None


def test_the_log_is_followed_in_whole_lines_through_a_rotation(tmp_path):
    path = tmp_path / "w.log"
    with path.open("ab", buffering=0) as log:
        log.write(b"one\ntw\xc3")
        lines, position = new_lines(path, (0, 0))
        assert lines == ["one"]
        log.write(b"\xb6\n")
        lines, position = new_lines(path, position)
        assert lines == ["twö"]
        rotate(path, above=5)
        log.write(b"3\n")
        assert new_lines(path, position)[0] == ["3"]
    assert (tmp_path / "w.log.1").read_text() == "one\ntwö\n"
