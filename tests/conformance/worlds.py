"""The worlds that the scenarios share, and the faults that strike every client at once."""

import os
import signal
import subprocess
import time
from pathlib import Path

import jwt

from benchmarks.gateway_harness.certificates import write_certificate
from tests.system.world import WORLDSHARD, World, wait_for
from worldshard.api import Api

RADIUS = 30.0
SECRET = "the secret of the conformance suite's account service"
GAME = Path(__file__).with_name("game.py")

SETTINGS = f"""
[world]
name = "conformance"
game = "game.py"
width = 900
height = 200
handler_timeout = 30
[maps.isle]
width = 120
height = 60
[maps.crypt]
width = 80
height = 50
instanced = true
[view]
radius = {RADIUS}
leave_radius = {RADIUS}
terrain_radius = 40
[camera]
steering = true
max_half_size = 25
[movement]
direct = true
max_rewind = 2
"""


def token(account, secret=SECRET, seconds=3600, **claims):
    return jwt.encode({"sub": account, "exp": int(time.time()) + seconds, **claims}, secret)


def _furnish(folder, settings):
    (folder / "game.py").write_text(GAME.read_text("utf-8"), "utf-8")
    (folder / "secret.txt").write_text(SECRET)
    (folder / "world.toml").write_text(f'{SETTINGS}{settings}[auth]\nsecret_file = "secret.txt"\n')


class RayWorld(World):
    """Three regions side by side and two gateways, on a private Ray. It takes four ports."""

    def __init__(self, folder, port):
        super().__init__(folder, port, shards=3, gateways=2)
        self.gateway_ports = [port + 1, port + 2]
        _furnish(
            folder,
            "[cluster]\nshards = 3\ngateways = 2\nbalance = false\nspares = 1\nhang_timeout = 30\n"
            f"[gateway]\nport = {port + 1}\ngrace = 8\nmessages_per_second = 1000\n"
            f"[metrics]\nport = {port}\n[api]\nport = {port + 3}\n",
        )

    def start(self):
        self.run("up", "--detach")
        self.border = min(region["bounds"][2] for region in self.status()["regions"])
        """The x of the border between the first two regions."""

    def entity(self, id):
        with Api(f"http://127.0.0.1:{self.port + 3}") as api:
            return api.entity(id)

    def kick(self, account, reason):
        with Api(f"http://127.0.0.1:{self.port + 3}") as api:
            api.kick(account, reason=reason, guest=True)

    def published_lines(self):
        samples = [sample for each in self.scrape().values() for sample in each]
        return sum(s.value for s in samples if s.name == "worldshard_published_lines_total")

    def restore_gateways(self):
        """Have both running, whatever an earlier scenario has done."""
        if len(wait_for(self.status)["gateways"]) < 2:
            self.run("scale", "--gateways", 2)
        wait_for(lambda: {gateway["state"] for gateway in self.status()["gateways"]} == {"running"})

    def kill_second_gateway(self):
        os.kill(self.status()["gateways"][1]["pid"], signal.SIGKILL)

    def retire_second_gateway(self):
        self.run("scale", "--gateways", 1)

    def kill_first_region(self):
        regions = self.status()["regions"]
        at = min(range(len(regions)), key=lambda at: regions[at]["bounds"])
        os.kill(pid := regions[at]["pid"], signal.SIGKILL)
        wait_for(
            lambda: (
                (new := self.status()["regions"][at])["state"] == "running" and new["pid"] != pid
            )
        )

    def deploy_changes(self):
        """Add the command `novelty`, remove the property `fad` and hide the property `habit`."""
        game = self.folder / "game.py"
        old = "    @command\n    def quit("
        new = f"    @command\n    def novelty(self) -> str:\n        return 'new'\n\n{old}"
        source = game.read_text("utf-8").replace(old, new).replace("    fad: int = public(1)\n", "")
        game.write_text(source.replace("habit: int = owner", "habit: int = server"), "utf-8")
        self.run("deploy")


class PublicWorld:
    """The same game in one process, with TLS. It listens on loopback, but counts as not local.

    A gateway with a certificate takes nothing but TLS, so this cannot be the other world too.
    """

    def __init__(self, folder, port):
        self.folder, self.gateway_ports, self._process = folder, [port + 1, port + 2], None
        self.certificate, _ = write_certificate(folder)
        _furnish(
            folder,
            f"[cluster]\ngateways = 2\n[metrics]\nport = {port}\n[gateway]\nport = {port + 1}\n"
            'public_url = "wss://localhost:{port}"\n'
            'tls_certificate = "chain.pem"\ntls_key = "key.pem"\n',
        )

    def start(self):
        output = self.folder / "dev.txt"
        with output.open("w") as file:
            self._process = subprocess.Popen(
                [*WORLDSHARD, "dev"], cwd=self.folder, stdout=file, stderr=file
            )
        wait_for(lambda: "is up" in output.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, output.read_text()

    def retire_second_gateway(self):
        subprocess.run([*WORLDSHARD, "scale", "--gateways", "1"], cwd=self.folder, check=True)

    def close(self):
        if self._process is not None:
            self._process.kill()
            self._process.wait()
