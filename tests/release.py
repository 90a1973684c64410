"""Installs worldshard as its users do, and plays the demo: `python -m tests.release wheel|git`.

It goes into a clean environment outside the checkout, which is then made read-only. `git` installs
the last commit. With `--no-home`, the home folder is read-only too.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from benchmarks.live import free_ports
from tests.system.world import get

ROOT = Path(__file__).parents[1]

AS_USER = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] * (os.geteuid() == 0)
"""Root could otherwise write in a read-only folder."""


def install(source, folder):
    venv.create(folder / "env", with_pip=True)
    pip = [folder / "env/bin/python", "-m", "pip", "-q", "--disable-pip-version-check"]
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", folder, ROOT], check=True)
        (package,) = folder.glob("worldshard-*.whl")
    subprocess.run([*pip, "install", "-c", ROOT / "constraints.txt", package], check=True)


def play(folder, read_only):
    work, port = folder / "work", free_ports(2)
    work.mkdir()
    (work / "world.toml").write_text(f"[gateway]\nport = {port}\n[metrics]\nport = {port + 1}")
    environment = {"PATH": f"{folder}/env/bin:{os.environ['PATH']}", "HOME": str(folder / "home")}

    def run(*command, check=True):
        options = {"cwd": work, "env": environment, "capture_output": True, "text": True}
        done = subprocess.run([*AS_USER, *command], timeout=600, **options)
        assert (done.returncode == 0) == check, (command, done.stdout, done.stderr)
        return done.stdout

    for path in read_only:
        run("touch", path / "written", check=False)
    run("python", "-c", "import worldshard.aoi, worldshard.client, worldshard.testing")
    try:
        run("worldshard", "up", "--detach")
        for page, holds in ("/", "<canvas"), ("/worldshard.js", "export"), ("/healthz", ""):
            status, text = get(f"127.0.0.1:{port}", page)
            assert (status, holds in text) == (200, True), page
        report = json.loads(run("worldshard", "bots", "--count", "20", "--seconds", "2", "--json"))
        assert (report["connected"], report["errors"]) == (20, 0), report
        assert report["enters"], report
        assert len(json.loads(run("worldshard", "status", "--json"))["regions"]) == 4
    finally:
        run("worldshard", "down")
    run("worldshard", "monitoring", "watch")
    assert (work / "watch/grafana/dashboards/world.json").exists()
    run("worldshard", "new", "game")
    run("worldshard", "check", "-c", "game/world.toml")
    for language, library in ("typescript", "worldshard.js"), ("csharp", "Worldshard/Client.cs"):
        run("worldshard", "types", language, "client", "-c", "game/world.toml")
        assert (work / "client" / library).exists()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", choices=["wheel", "git"])
    parser.add_argument("--no-home", action="store_true")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        install(flags.source, folder)
        (folder / "home").mkdir()
        read_only = [folder / "env", *[folder / "home"] * flags.no_home]
        subprocess.run(["chmod", "-R", "a-w", *read_only], check=True)
        play(folder, read_only)
    print(f"Installed from {flags.source} and read-only, the demo plays.", file=sys.stderr)


if __name__ == "__main__":
    main()
