"""The files for Prometheus and Grafana, and a game's own metrics."""

import json
import re
import runpy
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml
from prometheus_client import REGISTRY

from cluster.cli.monitoring import FILES, MonitoringOptions, write_monitoring
from cluster.errors import UserError
from cluster.metrics import series
from grafana.generate import FOLDER, generate
from tests.needs import need
from tests.system import metered
from worldshard.client import CommandError
from worldshard.testing import World

ROOT = Path(__file__).parents[2]
USUAL = MonitoringOptions(9090, 3000, None)


def load(path):
    return yaml.safe_load(path.read_text())


@pytest.fixture
def world(world_of):
    return world_of("[world]\nname = 'Ü: #1'\n[metrics]\nport = 9090")


def test_the_dashboards_are_current():
    committed = {path.name: path.read_text() for path in FOLDER.iterdir()}
    assert committed.items() == generate().items(), "run `python -m grafana.generate`"


@pytest.mark.parametrize("name", ["world", "region", "gateways"])
def test_every_panel_is_described_and_follows_the_variables(name):
    board = json.loads((FOLDER / f"{name}.json").read_text())
    assert [v["name"] for v in board["templating"]["list"]][:2] == ["datasource", "world"]
    for panel in (panel for panel in board["panels"] if panel["type"] != "row"):
        assert panel["description"]
        assert panel["fieldConfig"]["defaults"]["unit"]
        assert panel["datasource"]["uid"] == "${datasource}"
        assert panel["gridPos"]["x"] + panel["gridPos"]["w"] <= 24
        assert all('world="$world"' in target["expr"] for target in panel["targets"])


def test_every_alert_has_a_unit_test_a_runbook_entry_and_real_series():
    rules = load(ROOT / "configs/alerts.yml")["groups"][0]["rules"]
    tests = load(ROOT / "configs/alerts_test.yml")["tests"]
    cases = {(c["alertname"], bool(c["exp_alerts"])) for t in tests for c in t["alert_rule_test"]}
    assert cases == {(rule["alert"], fires) for rule in rules for fires in (True, False)}
    headings = re.findall("^## (.*)", (ROOT / "docs/runbook.md").read_text(), re.M)
    entries = {f"docs/runbook.md#{heading.lower().replace(' ', '-')}" for heading in headings}
    assert {rule["annotations"]["runbook_url"] for rule in rules} <= entries
    names = {
        s.name for key, group in vars(series).items() if key.endswith("_SERIES") for s in group
    }
    assert {n for rule in rules for n in re.findall(r"worldshard_(\w+)", rule["expr"])} <= names


def test_the_written_files_fit_the_world_and_pass_promtool(world, tmp_path):
    write_monitoring(
        world, tmp_path, MonitoringOptions(9477, 3001, "https://wiki.test/a?b='c'"), False
    )
    configs = tmp_path / "configs"
    (job,) = load(configs / "prometheus.yml")["scrape_configs"]
    assert job["http_sd_configs"][0]["url"] == "http://127.0.0.1:9090/targets"
    (source,) = load(tmp_path / "grafana/provisioning/datasources/worldshard.yml")["datasources"]
    assert source["url"] == "http://127.0.0.1:9477"
    assert "https://wiki.test/a?b='c'#region-down" in (configs / "alerts.yml").read_text()

    compose = load(configs / "compose.yaml")
    prometheus, grafana = compose["services"].values()
    assert re.fullmatch("worldshard-(?!demo)[a-z0-9_-]+", compose["name"])
    assert "--web.listen-address=127.0.0.1:9477" in prometheus["command"]
    assert [grafana["environment"][f"GF_SERVER_HTTP_{key}"] for key in ("ADDR", "PORT")] == [
        "127.0.0.1",
        "3001",
    ]
    mounts = (volume.split(":")[0] for volume in prometheus["volumes"] + grafana["volumes"])
    assert all((configs / mount).exists() for mount in mounts if mount.startswith("."))
    for check in ("check config prometheus.yml", "test rules alerts_test.yml"):
        subprocess.run([need("promtool"), *check.split()], cwd=configs, check=True, timeout=120)


def test_nothing_is_written_over_a_file_or_for_a_wrong_choice(world, tmp_path):
    folder, fitting = tmp_path / "out", USUAL._replace(prometheus_port=9091)
    for options, says in [(USUAL, "ports"), (fitting._replace(runbook_url="{{ x }}"), "URL")]:
        with pytest.raises(UserError, match=says):
            write_monitoring(world, folder, options, False)
    assert not folder.exists()
    write_monitoring(world, folder, fitting, False)
    with pytest.raises(UserError, match="exists already"):
        write_monitoring(world, folder, fitting, False)
    write_monitoring(world, folder, fitting, True)


def test_the_wheel_is_told_to_hold_every_file():
    build = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    packaged = {name: f"cluster/cli/monitoring_files/{name}" for name in FILES}
    assert build["targets"]["wheel"]["force-include"].items() >= packaged.items()


def test_a_games_metric_is_not_rolled_back_and_is_shared_by_test_worlds():
    before = REGISTRY.get_sample_value("game_cheers_total")
    for _ in range(2):
        ann = World(metered, config={"game": {"npcs": 0}}, raise_errors=False).join("ann")
        with pytest.raises(CommandError):
            ann.call("cheer", stumble=True)
        assert ann.me.props["gold"] == 1000
    assert REGISTRY.get_sample_value("game_cheers_total") == before + 2


def test_a_game_that_is_loaded_twice_cannot_register_its_metric_again():
    with pytest.raises(ValueError, match="Duplicated timeseries"):
        runpy.run_path(metered.__file__)
