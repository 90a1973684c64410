"""Takes a world off an existing cluster, with or without its coordinator."""

import contextlib
import shutil
import time
from collections.abc import Mapping
from typing import Any, TypeVar

import ray
from ray.exceptions import RayError

from cluster.actors import registry
from cluster.actors.ray_node import on_node, run_folder, schedulable_nodes
from cluster.actors.worker_setup import residents
from cluster.operating_system.processes import kill
from cluster.roles.coordinator import STOP_SECONDS
from shard.machine import COORDINATOR, Role

K = TypeVar("K")

_ANSWER_SECONDS = 5.0
_SWEEP_SECONDS = 20.0


def save() -> list[str]:
    """Return the members that did not confirm in time."""
    if entry := registry.read():
        registry.close(entry.run)
    with contextlib.suppress(ValueError):
        coordinator = ray.get_actor(str(COORDINATOR))
        try:
            ray.get(coordinator.status.remote(), timeout=_ANSWER_SECONDS)
            patience = sum(STOP_SECONDS.values()) + _ANSWER_SECONDS
            return list(ray.get(coordinator.stop_world.remote(), timeout=patience))
        except RayError:
            ray.kill(coordinator)
    return _save_unaided()


def clear_away(run: str) -> list[str]:
    """Leave only the logs. Return the addresses of the nodes that did not confirm."""
    registry.close(run)
    deadline = time.monotonic() + _SWEEP_SECONDS
    while (actors := _actors()) and time.monotonic() < deadline:
        for name in sorted(actors, key=lambda name: name != str(COORDINATOR)):
            ray.kill(actors[name])
        time.sleep(0.05)
    nodes = schedulable_nodes()
    calls = {node: _SWEEP.options(**on_node(node)).remote(run) for node in nodes}
    ray.wait(list(calls.values()), num_returns=len(calls), timeout=_SWEEP_SECONDS)
    silent = [node for node, call in calls.items() if not ray.wait([call], timeout=0)[0]]
    if (entry := registry.read()) and entry.run == run:
        registry.clear()
    return [nodes[node]["NodeManagerAddress"] for node in silent]


def _save_unaided() -> list[str]:
    hosts = {name: actor for name, actor in _actors().items() if name != str(COORDINATOR)}
    states = _answers({name: host.state.remote() for name, host in hosts.items()}, _ANSWER_SECONDS)
    late = [name for name in hosts if name not in states]
    held = {name: state.appointment.address for name, state in states.items() if state.appointment}
    for role, seconds in STOP_SECONDS.items():
        calls = {at: hosts[name].stop.remote() for name, at in held.items() if at.role is role}
        confirmed = _answers(calls, seconds)
        late += [str(at) for at in calls if at not in confirmed and role is not Role.GATEWAY]
    return late if held else ["its regions"]


def _actors() -> dict[str, Any]:
    actors = {}
    for name in ray.util.list_named_actors():
        with contextlib.suppress(ValueError):
            actors[name] = ray.get_actor(name)
    return actors


def _answers(calls: Mapping[K, Any], seconds: float) -> dict[K, Any]:
    deadline, answers = time.monotonic() + seconds, {}
    for key, call in calls.items():
        with contextlib.suppress(RayError):
            answers[key] = ray.get(call, timeout=max(0.1, deadline - time.monotonic()))
    return answers


def _sweep(run: str) -> None:
    kill(residents(run))
    shutil.rmtree(run_folder(run), ignore_errors=True)


_SWEEP: Any = ray.remote(num_cpus=0, max_retries=0)(_sweep)
