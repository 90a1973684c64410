"""The processes that a private Ray runs for itself: which have died, and what they leave behind."""

import contextlib
import logging
import re
from pathlib import Path
from typing import Any

import psutil

from cluster.operating_system.processes import ProcessId

log = logging.getLogger(__name__)

KEPT_WORKER_LOGS = 100
"""How many log files of ended workers are kept. Ray writes a few for each, and deletes none."""

_NAMES = {
    "gcs_server": "GCS server",
    "raylet": "raylet",
    "dashboard/agent.py": "dashboard agent",
    "ray::DashboardAgent": "dashboard agent",
    "agent/main.py": "runtime environment agent",
    "ray::RuntimeEnvAgent": "runtime environment agent",
    "dashboard/dashboard.py": "dashboard server",
    "_private/monitor.py": "autoscaler",
    "v2/monitor.py": "autoscaler",
    "ray_process_reaper.py": "process reaper",
}
"""Keyed by the end of a program's or script's path. An agent renames itself once it has started."""

_VITAL = ("GCS server", "raylet")

_SHIELD = """\
exec 3<&0
"$@" <&3 3<&- &
exec cat >/dev/null
"""
"""Starts an agent, and then becomes a `cat` that ends when the raylet closes its input."""

_FAILED_AGENT = re.compile(rb"one Ray agent failed, agent_name = (\w+)")
_WORKER_LOG = re.compile(r"(?:.*worker|event)[-_].*[-_](\d+)\.(?:log|out|err)(?:\.\d+)?")


def shield_agents(scratch: Path) -> None:
    """A Ray that is started after this survives the death of its two agents, which are unused.

    The raylet ends itself when the process that it started as an agent ends, and has no setting
    against that. So it is given a shell script to start instead.
    """
    from ray._private import services

    ray_services: Any = services
    (script := scratch / "start_agent.sh").write_text(_SHIELD)
    build = ray_services._build_python_executable_command_memory_profileable

    def command(component: str, *arguments: Any, **options: Any) -> list[str]:
        shield = ["/bin/sh", str(script)] if component.endswith("_agent") else []
        return [*shield, *build(component, *arguments, **options)]

    ray_services._build_python_executable_command_memory_profileable = command


class RayProcesses:
    """Create this just after starting Ray, while all the children of this process are Ray's."""

    def __init__(self, scratch: Path) -> None:
        self._logs = (scratch / "session_latest" / "logs").resolve()
        self._names: dict[ProcessId, str] = {}
        for child in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if (name := _name_of(child)) and (process := ProcessId.of(child.pid)):
                    self._names[process] = name

    def fatal_death(self) -> str | None:
        """Name the process whose death has taken Ray down, if any. Other deaths are only logged."""
        dead = {process: name for process, name in self._names.items() if not process.alive}
        for vital in _VITAL:
            for process in (process for process, name in dead.items() if name == vital):
                return self._failed_agent() or f"Ray's {vital} (process {process.pid})"
        for process, name in dead.items():
            log.warning("Ray's %s (process %d) has died; the world goes on", name, process.pid)
            del self._names[process]
        return None

    def prune_worker_logs(self) -> None:
        ended = [
            path
            for path in self._logs.rglob("*")
            if (match := _WORKER_LOG.fullmatch(path.name)) and not psutil.pid_exists(int(match[1]))
        ]
        for path in sorted(ended, key=lambda path: path.stat().st_mtime)[:-KEPT_WORKER_LOGS]:
            path.unlink()

    def _failed_agent(self) -> str | None:
        with contextlib.suppress(OSError):
            if match := _FAILED_AGENT.search((self._logs / "raylet.out").read_bytes()):
                return f"the parent process of Ray's {match[1].decode().replace('_', ' ')}"
        return None


def _name_of(process: psutil.Process) -> str | None:
    program = [part.strip() for part in process.cmdline()[:3]]
    return next((n for end, n in _NAMES.items() if any(p.endswith(end) for p in program)), None)
