"""Hosts made of Linux namespaces, on a switch with no route out. It needs root.

Each host has its own network and processes. The namespaces are unnamed, so when a host's first
process ends, the kernel removes its links, its firewall rules and its other processes.
"""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.postgres import UNSAFE_AND_QUICK, Server, debian_programs

SWITCH = "10.0.0.100"
"""The address of the calling process, and of PostgreSQL."""
POSTGRES_PORT = 5432

_INSIDE = "WORLDSHARD_HOSTS_FOLDER"
_UNSHARE = ["unshare", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]


def enter_switch(seconds: float) -> Path:
    """Run this program again in namespaces of its own, and return a scratch folder there."""
    if _INSIDE not in os.environ:
        if os.geteuid() != 0:
            sys.exit("making network namespaces needs root")
        with tempfile.TemporaryDirectory(prefix="hosts-", dir="/tmp") as folder:
            os.chmod(folder, 0o711)  # PostgreSQL runs as another user
            command = [*_UNSHARE, sys.executable, *sys.orig_argv[1:]]
            inner = subprocess.Popen(command, env=os.environ | {_INSIDE: folder, "TMPDIR": folder})
            try:
                sys.exit(inner.wait(seconds))
            except subprocess.TimeoutExpired:
                sys.exit(f"gave up after {seconds:g} s")
            finally:
                with suppress(psutil.NoSuchProcess):
                    for first in psutil.Process(inner.pid).children():
                        first.kill()
                inner.wait()
    _ip("link set lo up", "link add switch type bridge", "link set switch up")
    _ip(f"address add {SWITCH}/24 dev switch")
    return Path(os.environ[_INSIDE])


@contextmanager
def postgres(folder: Path) -> Iterator[str]:
    """Run a PostgreSQL server on the switch, and yield its URL."""
    rules = folder / "pg_hba.conf"
    rules.write_text("host all all 127.0.0.1/32 password\nhost all all 10.0.0.0/24 password\n")
    rules.chmod(0o644)
    settings = {"listen_addresses": f"127.0.0.1,{SWITCH}", "hba_file": str(rules)}
    if (programs := debian_programs()) is None:
        sys.exit("this needs PostgreSQL's server: apt-get install postgresql")
    server = Server(programs, UNSAFE_AND_QUICK | settings)
    server.port = POSTGRES_PORT
    server.admin_url = server.url_at(POSTGRES_PORT).replace("//game:", "//admin:")
    with server:
        yield server.url_at(POSTGRES_PORT).replace("127.0.0.1", SWITCH)


class Host:
    _token = secrets.token_hex(32)

    def __init__(self, number: int, folder: Path) -> None:
        self.address = f"10.0.0.{number}"
        self.home = folder / str(number)
        self.home.mkdir(mode=0o700)
        # Without this file, a Ray head asks the clouds' metadata addresses where it runs.
        (self.home / "ray_bootstrap_config.yaml").write_text("{}\n")
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("RAY_")} | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(self.home),
            "RAY_TMPDIR": str(self.home),
            "RAY_AUTH_TOKEN": self._token,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
            "RAY_worker_niceness": "0",
        }
        holder = subprocess.Popen([*_UNSHARE, "bash", "-c", "sleep infinity & wait"])
        while len(inside := psutil.Process(holder.pid).children(recursive=True)) < 2:
            time.sleep(0.01)
        self._first = inside[0].pid
        _ip(
            f"link add host{number} type veth peer name eth0 netns {self._first}",
            f"link set host{number} master switch up",
        )
        self.run(f"ip address add {self.address}/24 dev eth0")
        self.run("ip link set eth0 up && ip link set lo up")

    def run(self, script: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        enter = ["nsenter", f"--target={self._first}", "--net", "--pid", "--mount"]
        done = subprocess.run(
            [*enter, "bash", "-ec", f"cd; {script}"],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            start_new_session=True,
        )
        if check and done.returncode:
            raise RuntimeError(f"{script} failed on {self.address}: {done.stdout}{done.stderr}")
        return done

    def has_process(self, pid: int) -> bool:
        return self.run(f"test -e /proc/{pid}/exe", check=False).returncode == 0

    def cut_off(self, except_ports: str = "") -> None:
        """Silently drop every packet, except TCP from or to these ports."""
        ends = ("sport", "dport") if except_ports else ()
        allowed = "".join(f"tcp {end} {{ {except_ports} }} accept; " for end in ends)
        chains = (
            f"chain {hook} {{ type filter hook {hook} priority 0; {allowed}{side} eth0 drop; }};"
            for hook, side in (("input", "iifname"), ("output", "oifname"))
        )
        self.run(f"nft 'flush ruleset; table inet cut {{ {' '.join(chains)} }}'")

    def heal(self) -> None:
        self.run("nft flush ruleset")


def _ip(*commands: str) -> None:
    for command in commands:
        subprocess.run(["ip", *command.split()], check=True)
