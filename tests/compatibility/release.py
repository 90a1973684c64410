"""The first release, taken from git history."""

import os
import site
import subprocess
import venv
from pathlib import Path

from tests.needs import lack, need

COMMIT = "2f0c6c2"
ROOT = Path(__file__).parents[2]
PROGRAMS = Path(__file__).with_name("programs")

_WHERE_IT_IMPORTS_FROM = """
import importlib.machinery, sys
for folder in sys.path:
    for package in "worldshard", "cluster", "gateway", "shard":
        found = importlib.machinery.PathFinder.find_spec(package, [folder])
        if found and found.origin:
            print(folder)
"""


def extract(folder, *paths):
    """Put the release's files in `folder`: those under `paths`, or all."""
    git = [need("git"), "-C", ROOT]
    found = subprocess.run([*git, "cat-file", "-e", f"{COMMIT}^{{commit}}"], capture_output=True)
    if found.returncode:
        lack(f"a git clone that has commit {COMMIT}, so not a shallow one")
    as_stored = ["-c", "core.autocrlf=false"]
    archive = subprocess.check_output([*git, *as_stored, "archive", COMMIT, *paths])
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run([need("tar"), "-x", "-C", folder], input=archive, check=True)
    return folder


class Release:
    """The released source, and a Python that imports it and cannot find this checkout's."""

    def __init__(self, folder):
        self.source = extract(folder / "source")
        venv.create(folder / "env", symlinks=True, clear=True)
        self.python = folder / "env" / "bin" / "python"
        # It shares the installed libraries. Python reads no .pth file in a folder that a .pth file
        # names, so it misses the one that installs the checkout.
        (packages,) = folder.glob("env/lib/*/site-packages")
        paths = [str(self.source), *site.getsitepackages()]
        (packages / "release.pth").write_text("\n".join(paths))
        self.environment = {name: v for name, v in os.environ.items() if name != "PYTHONPATH"}

        folders = self.run("-c", _WHERE_IT_IMPORTS_FROM, cwd=folder).splitlines()
        assert set(folders) == {str(self.source)}, folders

    def run(self, *arguments, cwd):
        done = subprocess.run(
            [self.python, *map(str, arguments)],
            cwd=cwd,
            env=self.environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
