import argparse
import logging
import sys
import time
from collections import Counter

from tests.storm.deploys import DeployStorm
from tests.storm.maps import MapsStorm
from tests.storm.overload import OverloadStorm
from tests.storm.resharding import ReshardingStorm
from tests.storm.runs import run_seed
from tests.storm.storm import Storm


def seed_range(text):
    first, end = text.split(":")
    return range(int(first), int(end))


def replay(seed, kind):
    outcome = run_seed(seed, kind=kind)
    print(*outcome.timeline, sep="\n")
    for check, lines in outcome.violations.items():
        print(*(f"FAILED {check}: {line}" for line in lines), sep="\n")
    print(f"fingerprint {outcome.fingerprint}")
    return not outcome.violations


def sweep(seeds, kind):
    counts, failed, began = Counter(), [], time.process_time()
    for count, seed in enumerate(seeds, 1):
        outcome = run_seed(seed, kind=kind)
        counts += outcome.counts
        for check, lines in outcome.violations.items():
            print(f"seed {seed} FAILED {check} ({len(lines)}): {lines[0]}", flush=True)
        failed += [seed] * bool(outcome.violations)
        if count % 100 == 0:
            print(f"{count} seeds run, {len(failed)} failed", flush=True)
    for kind in sorted(counts):
        print(f"{counts[kind]:9} {kind}")
    each = (time.process_time() - began) / max(len(seeds), 1)
    print(f"{len(seeds) - len(failed)} of {len(seeds)} seeds passed, at {each:.2f} s of CPU each")
    if failed:
        print(f"replay one with --seed {failed[0]} in place of --seeds")
    return not failed


def main():
    parser = argparse.ArgumentParser("python -m tests.storm", description="Seeded fault runs.")
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--seeds", type=seed_range, metavar="FIRST:END", help="run these seeds")
    which.add_argument("--seed", type=int, help="replay one seed, and print its timeline")
    also = parser.add_mutually_exclusive_group()
    also.add_argument("--reshard", action="store_true", help="change the map meanwhile")
    also.add_argument("--overload", action="store_true", help="overload regions meanwhile")
    also.add_argument("--maps", action="store_true", help="as --reshard, with maps and walls")
    also.add_argument("--deploy", action="store_true", help="as --reshard, with deploys")
    arguments = parser.parse_args()
    logging.disable()  # the timeline says what the coordinator and the store would log
    kind = ReshardingStorm if arguments.reshard else OverloadStorm if arguments.overload else Storm
    kind = MapsStorm if arguments.maps else DeployStorm if arguments.deploy else kind
    return replay(arguments.seed, kind) if arguments.seeds is None else sweep(arguments.seeds, kind)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
