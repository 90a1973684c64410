"""Runs the benchmarks, each in a process of its own: `python -m benchmarks [NAME ...]`."""

import argparse
import subprocess
import sys

DEFAULT = (
    "skirmish",
    "hunt",
    "tick",
    "steering",
    "arena",
    "crowd",
    "players",
    "demo",
    "first_start",
    "asking",
    "outside",
    "aoi",
    "game",
    "paths",
    "gateway",
    "channels",
    "bandwidth",
    "edits",
    "scale",
    "store",
    "tables",
    "instances",
    "metrics",
    "dev",
    "viewer",
)
LONG = ("growth", "writers", "soak", "chaos", "deploy", "overload", "balance", "colyseus")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(DEFAULT + LONG))
    parser.add_argument("--all", action="store_true", help=f"also {', '.join(LONG)}")
    flags = parser.parse_args()
    if unknown := sorted({*flags.names} - {*DEFAULT, *LONG}):
        parser.error(f"there is no benchmark {', '.join(unknown)}; see --help")
    failed = []
    for name in flags.names or DEFAULT + LONG * flags.all:
        print(f"\n== {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"These did not run to their end: {', '.join(failed)}")


if __name__ == "__main__":
    main()
