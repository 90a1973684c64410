"""Checks that an install needs no compiler, on each system and Python. It asks the index."""

import os
import subprocess
import sys
import tomllib
from itertools import product
from pathlib import Path

ROOT = Path(__file__).parents[2]
SYSTEMS = (
    "x86_64-pc-windows-msvc",
    "aarch64-apple-darwin",
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
)
OLDEST_MACOS = "14.0"


def supported_pythons():
    classifiers = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["classifiers"]
    return [each.rpartition(" ")[2] for each in classifiers if "Python :: 3." in each]


def resolves(system, python, *options):
    command = [sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "--quiet", *options]
    command += ["--only-binary", ":all:", "--python-platform", system, "--python-version", python]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
    done = subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL)
    return done.returncode == 0


def main():
    results = []
    for system, python in product(SYSTEMS, supported_pythons()):
        newest, pinned = resolves(system, python), resolves(system, python, "-c", "constraints.txt")
        print(f"{system}, Python {python}: newest versions {newest}, pinned versions {pinned}")
        results += newest, pinned
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
