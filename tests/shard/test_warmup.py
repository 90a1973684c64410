"""After the warm-up no tick compiles or loads a kernel. Each check runs in a fresh process."""

import ast
import importlib
import inspect
import json
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest
from numba.extending import is_jitted

import shard
from shard.aoi_options import INDEXES
from shard.bandwidth import Bandwidth
from shard.views import View
from shard.warmup import STEPS
from tests.cluster.simulation.test_seams import World, play_at_random

VIEW_KEYS = [
    *({"index": index} for index in INDEXES),
    {"nearest": 3, "entry_ticks": 2, "bandwidth": Bandwidth(max_visible=2)},
    {"fog": True, "view": View((30, 20), (35, 25), "rectangle")},
]
"""What a deploy may switch to, in a process that has long been warmed up."""


def kernels_that_python_calls():
    """Those that the source names anywhere but inside a kernel."""
    found = {}
    for name in (module.name for module in pkgutil.walk_packages(shard.__path__, "shard.")):
        names = vars(module := importlib.import_module(name))
        for statement in ast.parse(Path(module.__file__).read_text()).body:
            if is_jitted(names.get(getattr(statement, "name", None))):
                continue
            for node in ast.walk(statement):
                match node:
                    case ast.Name(id):
                        value = names.get(id)
                    case ast.Attribute(ast.Name(id), attribute) if inspect.ismodule(names.get(id)):
                        value = getattr(names[id], attribute, None)
                    case _:
                        continue
                if is_jitted(value):
                    found[f"{value.__module__}.{value.__name__}"] = value
    return found


def report(left_out):
    """Warm up without the steps that are `left_out`, play, and print what was missed."""
    kernels = kernels_that_python_calls()

    def signatures():
        return {(name, str(types)) for name, k in kernels.items() for types in k.signatures}

    for name, step in STEPS.items():
        if name not in left_out:
            step()
    before = signatures()
    unreached = sorted(kernels.keys() - {name for name, _ in before})
    for keys in VIEW_KEYS:
        play_at_random(World(4, runners=100, checked=False, **keys), seed=0, ticks=20)
    print(json.dumps([unreached, sorted(signatures() - before)]))


def missed_without(*steps):
    command = [sys.executable, "-c", f"from {__name__} import report; report({steps})"]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))


def test_no_kernel_is_compiled_or_loaded_in_a_tick_after_the_warm_up():
    assert missed_without() == [[], []]


@pytest.mark.long
def test_a_step_that_is_left_out_of_the_warm_up_is_noticed():
    unreached, in_a_tick = missed_without("the index grid", "paths")

    assert "shard.terrain.paths.find_path" in unreached
    assert "shard.aoi.indexes.grid.band._move_all" in dict(in_a_tick)


@pytest.mark.long
@pytest.mark.parametrize("step", STEPS)
def test_each_step_works_alone(step):
    program = f"from shard.warmup import STEPS; STEPS[{step!r}]()"

    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
