"""`worldshard logs`: the records of all of a world's processes, in order of time."""

import contextlib
import os
import re
import sys
import time
from collections.abc import Iterator
from typing import Any

import msgspec

from cluster.cli.terminal import say
from cluster.config import WorldConfig
from cluster.errors import UsageError
from cluster.launch.control import cluster_client
from cluster.logs.reading import Selection, read
from cluster.logs.records import LEVELS, UNKNOWN, LogEntry, parse
from cluster.run.files import RunFiles
from shard.machine import Role

_POLL_SECONDS = 0.25
_FIRST_SECONDS, _LATER_SECONDS = 30.0, 5.0
"""How long a node gets to answer. The first time it has to start a worker."""

_MEMBER = re.compile(rf"({'|'.join(Role)})(-\d+)?|spare|supervisor|{UNKNOWN}")


def select(last: int, members: list[str], level: str) -> Selection:
    if level.upper() not in LEVELS:
        raise UsageError(f"there is no level {level!r}; use one of {', '.join(LEVELS).lower()}")
    for member in members:
        if not _MEMBER.fullmatch(member):
            raise UsageError(
                f"there is no member {member!r}; name one as in region-2, or a kind: "
                f"{', '.join(Role)}, spare, supervisor or {UNKNOWN}"
            )
    return Selection(last, tuple(members), level.upper())


def show_logs(world: WorldConfig, selection: Selection, follow: bool, as_json: bool) -> None:
    batches = _new_records(world, selection)
    records = next(batches)
    if not records and not follow:
        say(f"World {world.name!r} has logged nothing of the kind.", stderr=True)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            _print(records[max(len(records) - selection.last, 0) :], as_json)
            while follow:
                time.sleep(_POLL_SECONDS)
                _print(next(batches), as_json)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _new_records(world: WorldConfig, selection: Selection) -> Iterator[list[LogEntry]]:
    """Yield the last records of each node's log, and from then on those that have been added."""
    client, file, position = cluster_client(world), RunFiles(world).log, None
    while client is None:
        records, position = read(file, selection, position)
        yield records
    positions: dict[str, Any] = {}
    silent: list[str] = []
    wanted = msgspec.to_builtins(selection)
    while True:
        seconds = _LATER_SECONDS if positions else _FIRST_SECONDS
        answer = client.ask("logs", seconds, selection=wanted, positions=positions)
        for node in sorted({*answer["silent"]} - {*silent}):
            say(f"Node {node} does not answer, so its log is left out for now.", stderr=True)
        silent, records = answer["silent"], []
        for node, part in answer["excerpts"].items():
            positions[node] = part["end"]
            records += parse(part["lines"])
        yield sorted(records, key=lambda record: record.time)


def _print(records: list[LogEntry], as_json: bool) -> None:
    for record in records:
        print(record.as_json() if as_json else record.as_text())
    sys.stdout.flush()
