"""`worldshard monitoring`: writes the files for Prometheus and Grafana, fitted to one world."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from cluster.config import WorldConfig
from cluster.errors import UsageError, UserError
from cluster.launch.control import cluster_client, fetch_status
from cluster.operating_system.network import LOOPBACK
from cluster.store.location import plain_name

COMPOSE = "configs/compose.yaml"
RUNBOOK = "docs/runbook.md"
FILES = (
    COMPOSE,
    "configs/prometheus.yml",
    "configs/alerts.yml",
    "configs/alerts_test.yml",
    "grafana/provisioning/datasources/worldshard.yml",
    "grafana/provisioning/dashboards/worldshard.yml",
    "grafana/dashboards/world.json",
    "grafana/dashboards/region.json",
    "grafana/dashboards/gateways.json",
    RUNBOOK,
)
"""Their paths in a checkout. A wheel has them under `_PACKAGED`."""

_PACKAGED = Path(__file__).parent / "monitoring_files"
_CHECKOUT = Path(__file__).parents[2]


class MonitoringOptions(NamedTuple):
    prometheus_port: int
    grafana_port: int
    runbook_url: str | None


def write_monitoring(
    world: WorldConfig, folder: Path, options: MonitoringOptions, overwrite: bool
) -> None:
    taken = [name for name in FILES if os.path.lexists(folder / name)]
    if taken and not overwrite:
        raise UserError(f"{folder / taken[0]} exists already; name another folder, or --overwrite")
    changes = _changes(world, options)
    pattern = re.compile("|".join(map(re.escape, changes)))
    source = _PACKAGED if _PACKAGED.is_dir() else _CHECKOUT
    for name in FILES:
        text = (source / name).read_text("utf-8")
        if name != RUNBOOK:
            text = pattern.sub(lambda found: changes[found[0]], text)
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, "utf-8")
        except OSError as error:
            raise UserError(f"cannot write in {folder}: {error.strerror}; name another") from None


def _changes(world: WorldConfig, options: MonitoringOptions) -> dict[str, str]:
    """The replacement for each piece of text that suits only the demo."""
    ports = [options.prometheus_port, options.grafana_port, world.file.metrics.port]
    if len(set(ports)) < len(ports) or set(ports) & set(world.file.gateway_ports):
        raise UserError(
            "Prometheus, Grafana and the world need ports of their own; "
            "change --prometheus-port or --grafana-port"
        )
    runbook = options.runbook_url or RUNBOOK
    if options.runbook_url and not re.fullmatch(r"https?://[^\s#{}]+", runbook, re.ASCII):
        raise UsageError("--runbook-url must be an http or https URL with no #fragment")
    project = re.sub(r"[^a-z0-9_-]", "-", plain_name(world.name).lower())
    return {
        f"http://{LOOPBACK}:9477": _metrics_url(world),
        f"{LOOPBACK}:9090": f"{LOOPBACK}:{options.prometheus_port}",
        'HTTP_PORT: "3000"': f'HTTP_PORT: "{options.grafana_port}"',
        "name: worldshard-demo": f"name: worldshard-{project}",
        f'"{RUNBOOK}': json.dumps(runbook)[:-1],
    }


def _metrics_url(world: WorldConfig) -> str:
    if cluster_client(world):  # only the running world knows its head's address
        return str(fetch_status(world)["metrics"])
    return f"http://{LOOPBACK}:{world.file.metrics.port}"
