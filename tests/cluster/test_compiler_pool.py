"""The pool and its real workers, with small steps in place of the shard's."""

import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from cluster.kernels.pool import CompilerPool

PROGRAM = """
import os, sys, time, types
from pathlib import Path
from shard.compiled import kernel

folder = Path(__file__).parent
(folder / f"{os.getpid()}.started").touch()

@kernel
def first(x):
    return x + 1

@kernel
def shared(x):
    return x + 2

def meet(name, other):
    (folder / name).touch()
    while not (folder / other).exists():
        time.sleep(0.01)
    shared(1)
    with open(folder / "compiles", "a") as file:
        file.write("x" * len(shared.stats.cache_misses))

sys.modules["shard.warmup"] = types.SimpleNamespace(STEPS=STEPS_HERE)
from cluster.kernels.worker import Worker
Worker().run()
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))

    def start(steps):
        for mark in tmp_path.glob("*.started"):
            mark.unlink()
        (tmp_path / "steps.py").write_text(PROGRAM.replace("STEPS_HERE", steps))
        return closing(CompilerPool(2, (sys.executable, str(tmp_path / "steps.py"))))

    return start


def test_steps_run_side_by_side_share_a_kernel_and_need_one_process_next_time(start, tmp_path):
    steps = '{"a": lambda: (first(1), meet("a", "b")), "b": lambda: meet("b", "a")}'
    for is_cold, processes in (True, 2), (False, 1):
        with start(steps) as pool:
            progress = pool.wait(None)

        assert (progress.failure, progress.done, progress.is_compiling) == ("", 2, is_cold)
        assert len([*tmp_path.glob("*.started")]) == processes
        assert (tmp_path / "compiles").read_text() == "x"


@pytest.mark.parametrize(
    ("steps", "where"),
    [
        ('{"fine": int, "bad": lambda: 1 / 0, "never": int}', 'in the step "bad", status 1'),
        pytest.param("os._exit(3)", "as it started, status 3", marks=pytest.mark.long),
    ],
)
def test_a_process_that_fails_ends_the_wait_and_is_named(start, steps, where):
    with start(steps) as pool:
        progress = pool.wait(None)

    assert progress.has_ended
    assert progress.failure == f"the kernels did not compile: a process ended {where}"


def test_closing_ends_the_processes_and_is_no_failure(start):
    before = {*psutil.Process().children()}
    with start('{"endless": lambda: meet("a", "nobody")}') as pool:
        (worker,) = {*psutil.Process().children()} - before

    assert not worker.is_running()
    assert not pool.wait(None).failure


@pytest.mark.long
def test_the_command_compiles_once():
    command = [sys.executable, "-m", "worldshard", "compile"]
    subprocess.run(command, check=True, capture_output=True)

    assert subprocess.check_output(command, text=True) == "The kernels are already compiled.\n"
