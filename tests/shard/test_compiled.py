import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import pytest

import shard
from shard.compiled import inlined, kernel, subroutine

CALLER = """
from callee import scale
from shard.compiled import kernel

@kernel
def twice(x):
    return 2 * scale(x)

print(twice(1), len(twice.stats.cache_hits))
"""

CALLEE = """
from shard.compiled import inlined

FACTOR = {}

@inlined
def scale(x):
    return FACTOR * x
"""

SUMMING = """
import sys, numba, numpy as np
from shard.compiled import kernel

@kernel
def total(count):
    return np.ones(count).sum()
"""

DOUBLING = """
from shard.compiled import kernel

@kernel
def double(x):
    return x + x

def hits():
    return len(double.stats.cache_hits)
"""

RECORD = """
from typing import NamedTuple

class {}(NamedTuple):
    a: int
    b: int
"""

USER = """
from {} import {} as Record
from shard.compiled import kernel

@kernel
def total(record):
    return record.a + record.b

print(total(Record(1, 2)), len(total.stats.cache_hits))
"""


def test_cached_kernel_is_recompiled_only_when_a_callee_in_another_file_changes(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    environment = os.environ | {"PYTHONPATH": str(Path(shard.__file__).parents[1])}

    def result_and_cache_hits(factor):
        (tmp_path / "callee.py").write_text(CALLEE.format(factor))
        command = [sys.executable, "-B", "-c", "import caller"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert result_and_cache_hits(3) == ["6", "0"]
    assert result_and_cache_hits(3) == ["6", "1"]
    assert result_and_cache_hits(5) == ["10", "0"]


def test_a_new_kernel_can_call_one_that_was_loaded_from_the_cache(tmp_path):
    (tmp_path / "summing.py").write_text(SUMMING)
    environment = os.environ | {"PYTHONPATH": str(Path(shard.__file__).parents[1])}

    def output(code):
        command = [sys.executable, "-B", "-c", f"from summing import *; {code}"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert output("print(total(3))") == ["3.0"]
    loaded = "print(total(3), 'numba.np.arraymath' in sys.modules, len(total.stats.cache_hits))"
    linked = "print(numba.njit(lambda n: total(n) + 1)(4))"
    assert output(f"{loaded}; {linked}") == ["3.0", "False", "1", "5.0"]


@pytest.mark.parametrize(("module", "name"), [("new_home", "Pair"), ("home", "NewName")])
def test_a_cache_that_names_a_moved_class_is_replaced(tmp_path, module, name):
    environment = os.environ | {"PYTHONPATH": str(Path(shard.__file__).parents[1])}

    def result_and_cache_hits(module, name):
        for old in tmp_path.glob("*.py"):
            old.unlink()
        (tmp_path / f"{module}.py").write_text(RECORD.format(name))
        (tmp_path / "user.py").write_text(USER.format(module, name))
        command = [sys.executable, "-B", "-c", "import user"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert result_and_cache_hits("home", "Pair") == ["3", "0"]
    assert result_and_cache_hits(module, name) == ["3", "0"]


def test_a_subroutine_is_compiled_once_and_only_for_kernels():
    @subroutine
    def double(number):
        return 2 * number

    assert numba.njit(lambda: double(1) + double(2))() == 6
    assert len(double.signatures) == 1
    with pytest.raises(TypeError, match="only a kernel can call double"):
        double(1)


def test_a_callee_is_compiled_once_for_any_constants_and_can_still_be_called_by_python():
    @inlined
    def shifted(number, by):
        if number < 0:
            raise ValueError("negative")
        return number + by

    @kernel
    def caller(number):
        return shifted(number, 1) + shifted(number, 2)

    assert numba.njit(lambda: shifted(1, 1) + shifted(2, 5))() == 9
    assert len(shifted._callee.signatures) == 1
    assert not shifted.signatures
    assert (caller(10), shifted(1, 2)) == (23, 3)
    with pytest.raises(ValueError, match="negative"):
        caller(-1)


@pytest.fixture
def run(tmp_path):
    """Runs code beside `doubling.py`, with a cache of its own, and returns the printed words."""
    (tmp_path / "doubling.py").write_text(DOUBLING)

    def run(code, **variables):
        environment = os.environ | {"PYTHONPATH": str(Path(shard.__file__).parents[1])}
        environment |= {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), **variables}
        command = [sys.executable, "-B", "-c", f"from doubling import *\n{code}"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    return run


def test_a_read_only_cache_is_read_whatever_the_times_of_the_files(run, tmp_path):
    run("double(1)")
    os.utime(tmp_path / "doubling.py", (0, 0))
    # Permissions would not hold back root.
    read_only = "from shard.compiled import cache; cache._is_writable = lambda folder: False"

    assert run(f"{read_only}; print(double(2), double(0.5), hits())") == ["4", "1.0", "1"]
    assert len([*tmp_path.rglob("*.nbc")]) == 1


@pytest.mark.long
def test_processes_that_write_one_kernel_at_once_keep_every_signature(run):
    values = ["1", "1.5", "1j", "True"]
    with ThreadPoolExecutor(len(values)) as threads:
        list(threads.map(run, (f"double({value})" for value in values)))

    doubled = ", ".join(f"double({value})" for value in values)
    assert run(f"print({doubled}, hits())") == ["2", "3.0", "2j", "2", "4"]


@pytest.mark.long
def test_a_file_that_was_cut_short_is_replaced(run, tmp_path):
    run("double(1)")
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(file.read_bytes()[:100])

    assert [run("print(double(1), hits())") for _ in range(2)] == [["2", "0"], ["2", "1"]]


@pytest.mark.long
def test_each_kind_of_cpu_keeps_its_own_kernels_in_a_shared_cache(run):
    kinds = [{}, {"NUMBA_CPU_NAME": "generic"}] * 2

    hits = [run("double(1); print(hits())", **kind) for kind in kinds]

    assert hits == [
        ["0"],
        ["0"],
        ["1"],
        ["1"],
    ]
