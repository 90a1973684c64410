"""A quick set of seeds, and a longer one in which every kind of fault strikes."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from tests.storm.deploys import DeployStorm
from tests.storm.maps import MapsStorm
from tests.storm.overload import OverloadStorm
from tests.storm.resharding import ReshardingStorm
from tests.storm.runs import run_seed
from tests.storm.triggers import EVENTS, STEPS

SEEDS = range(16)
ROLES = "region", "gateway", "store", "worker"

outcome_of = cache(run_seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_promises_hold_through_a_storm(seed):
    assert outcome_of(seed).violations == {}, f"python -m tests.storm --seed {seed}"


@pytest.mark.parametrize("seed", range(2))
def test_the_promises_hold_on_postgresql(seed, postgres_url):
    assert run_seed(seed, postgres_url).violations == {}


@pytest.mark.parametrize("seed", range(8))
def test_the_promises_hold_while_the_map_changes(seed):
    outcome = run_seed(seed, kind=ReshardingStorm)
    assert outcome.violations == {}, f"python -m tests.storm --reshard --seed {seed}"
    assert outcome.counts["map change"]


@pytest.mark.parametrize("seed", range(2))
def test_the_promises_hold_with_maps_and_instances(seed):
    outcome = run_seed(seed, kind=MapsStorm)
    assert outcome.violations == {}, f"python -m tests.storm --maps --seed {seed}"
    assert any(entity.kind == "Keeper" for entity in outcome.trace.stored)
    assert any(entity.props.get("built") for entity in outcome.trace.stored)


@pytest.mark.long
def test_instances_open_once_and_walls_hold_on_postgresql(postgres_url):
    assert run_seed(2, postgres_url, MapsStorm).violations == {}


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(1, 12))]
)
def test_the_promises_hold_and_no_tick_mixes_code_through_deploys(seed):
    outcome = run_seed(seed, kind=DeployStorm)
    assert outcome.violations == {}, f"python -m tests.storm --deploy --seed {seed}"
    assert outcome.counts["deploy pausing the world"]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(4))
def test_instances_walls_and_routes_hold_through_deploys(seed):
    class DeploysWithMaps(DeployStorm, MapsStorm):
        pass

    assert run_seed(seed, kind=DeploysWithMaps).violations == {}


def test_the_promises_hold_and_every_world_recovers_from_overload():
    kinds = ["slow handlers", "endless handlers", "a long step"]
    kinds += ["over_budget_ticks", "filling_views", "queued_logins"]
    for seed in range(40):
        outcome = run_seed(seed, kind=OverloadStorm)
        assert outcome.violations == {}, f"python -m tests.storm --overload --seed {seed}"
        if not (kinds := [kind for kind in kinds if not outcome.counts[kind]]) and seed >= 3:
            break
    assert kinds == []


@pytest.mark.long
def test_every_kind_of_fault_strikes():
    """Which seed has which fault shifts with the product, so this goes on until it has all."""
    kinds = [
        *(f"message {how}" for how in ("lost", "late", "repeated", "reordered", "severed", "held")),
        *(f"{role} {how}" for role in ROLES for how in ("crash", "pause")),
        *(f"crash {step}" for step in STEPS),
        *(f"crash amid any {event}" for event in EVENTS),
        *(f"{role} {how}" for role in ROLES for how in ("hang", "replaced after silence")),
        *(f"{role} replaced after a reported death" for role in ROLES),
        *("coordinator crash", "coordinator pause", "hung process ended", "working process ended"),
        *("message misrouted", "database stall", "batch of several requests"),
        *("failed batch that was stored", "failed batch that was lost"),
        "crash of the store before its batch is stored",
        "crash of the store after its batch is stored",
        "crash of the store before it answers a commit",
        "crash of the store before it answers a login",
        "crash of the gateway in the middle of a login",
        *("zombie that was paused", "zombie that was cut off"),
        *("message from a zombie", "zombie fenced", "zombie ended by the coordinator"),
        "answer lost after a charge",
        "crash amid a table's load",
        *("clock drift", "clock jump", "cluster death"),
        *("dropped socket", "half-open socket", "resume through another gateway"),
        *("session logged_out", "session replaced", "session kicked", "session refused"),
    ]
    for seed in range(200):
        assert outcome_of(seed).violations == {}, f"python -m tests.storm --seed {seed}"
        if not (kinds := [kind for kind in kinds if not outcome_of(seed).counts[kind]]):
            break

    assert kinds == []


def test_a_seed_replays_exactly_in_another_process():
    replay = subprocess.run(
        [sys.executable, "-m", "tests.storm", "--seed", "3"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": "12345"},
        capture_output=True,
        text=True,
        check=True,
    )
    outcome = outcome_of(3)

    assert replay.stdout.splitlines() == [*outcome.timeline, f"fingerprint {outcome.fingerprint}"]
