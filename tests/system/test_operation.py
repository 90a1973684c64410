import ipaddress
import json
import re
import stat
from pathlib import Path

import psutil
import pytest

from tests.system.world import get, wait_for
from worldshard.client import connect

QUARTERS = [[0, 0, 200, 200], [0, 200, 200, 400], [200, 0, 400, 200], [200, 200, 400, 400]]


def test_every_gateway_is_healthy_once_up_returns(world):
    assert [get(url.removeprefix("ws://"), "/healthz")[0] for url in world.urls] == [200, 200]


def test_status_shows_four_regions_on_processes_of_their_own(world):
    wait_for(lambda: world.total("entities") - world.total("players") == 40)
    status = json.loads(world.run("status", "--json").stdout)
    regions, gateways = status["regions"], status["gateways"]
    assert [region["bounds"] for region in regions] == QUARTERS
    assert [gateway["url"] for gateway in gateways] == world.urls
    assert {region["node"] for region in regions} == {"127.0.0.1"}
    pids = {member["pid"] for member in regions + gateways}
    assert len(pids) == 6
    assert pids <= {process.pid for process in world.processes()}
    assert "200,200 to 400,400" in world.run("status").stdout


async def test_every_process_is_a_target_with_its_metrics(world):
    def values(name):
        return [s.value for samples in world.scrape().values() for s in samples if s.name == name]

    async with connect(world.url, name="measured", options={"at": [199, 199]}):
        wait_for(lambda: values("worldshard_clients") == [1, 0])
        wait_for(lambda: min(values("worldshard_ghosts")[1:]) > 0)
    assert len(world.scrape()) == len(values("worldshard_link_sent_bytes_total")) == 8
    assert [count > 0 for count in values("worldshard_tick_duration_seconds_count")] == [True] * 4
    assert len(values("worldshard_handoffs_out_total")) == len(values("worldshard_entities")) == 4
    wait_for(lambda: values("worldshard_member_up") == [1] * 7)


def test_the_manual_lists_every_metric(world):
    manual = (Path(__file__).parents[2] / "docs/reference/metrics.md").read_text()
    names = {sample.name for samples in world.scrape().values() for sample in samples}
    ours = {name.removeprefix("worldshard_") for name in names if name.startswith("worldshard_")}
    ours = {re.sub("_(bucket|count|sum)$", "", name) for name in ours}
    assert {name for name in ours if f"`{name}`" not in manual} == set()


def test_every_socket_of_the_world_is_on_loopback(world):
    sockets = [each for process in world.processes() for each in process.net_connections("inet")]
    hosts = {ipaddress.ip_address(end.ip) for s in sockets for end in (s.laddr, s.raddr) if end}
    assert sum(each.status == psutil.CONN_LISTEN for each in sockets) > 16
    assert {str(getattr(host, "ipv4_mapped", None) or host) for host in hosts} <= {
        "127.0.0.1",
        "::1",
    }


def test_ray_is_given_no_reason_to_look_for_a_cloud_and_its_token_is_private(world):
    (raylet,) = [process for process in world.processes() if process.name() == "raylet"]
    environment = raylet.environ()
    assert (Path(environment["HOME"]) / "ray_bootstrap_config.yaml").read_text() == "{}\n"
    assert environment["RAY_USAGE_STATS_ENABLED"] == "0"
    token = Path(environment["RAY_AUTH_TOKEN_PATH"])
    assert stat.S_IMODE(token.stat().st_mode) == 0o600
    assert token.read_text() not in world.log()


def test_a_second_up_is_refused_and_the_world_runs_on(world):
    run = world.status()["run"]
    done = world.run("up", check=False)
    assert done.returncode == 1
    assert "is already running" in done.stderr.splitlines()[-1]
    assert json.loads(world.run("status", "--json").stdout)["run"] == run


@pytest.mark.parametrize("verb", ["down", "status"])
def test_a_command_leaves_alone_a_world_that_merely_has_its_ports(world, new_world, verb):
    other = new_world(shards=1)
    other.file.write_text(world.file.read_text())
    done = other.run(verb, check=False)
    assert "is not running" in done.stdout + done.stderr
    assert world.status()["started"]


def test_check_passes_on_a_running_world(world):
    assert "is in order" in world.run("check").stdout


def test_a_profile_has_every_region_and_names_a_handler(world):
    profile = json.loads(world.run("profile", "--seconds", "2", "--json").stdout)
    assert [region["id"] for region in profile["regions"]] == [0, 1, 2, 3]
    assert any(handler["name"].startswith("Wanderer.") for handler in profile["handlers"])
    assert "there is no region 9" in world.run("profile", "--region", "9", check=False).stderr
