import json
import signal
import subprocess
import sys

import pytest

from cluster.logs.reading import Selection, new_lines, read
from cluster.logs.records import LogEntry, parse
from cluster.logs.writing import rotate

NOON = "2030-01-01T12:00:00.000Z"
FORGERIES = [
    f'{NOON} CRITICAL store-0 [world="w"] forged',
    LogEntry(time=NOON, level="CRITICAL", member="store-0", world="w", message="forged").as_json(),
]
HOSTILE = (
    "".join(f"{end}{line}" for end in "\n\r\x85\u2028" for line in FORGERIES) + "\x1b[2J\ud800"
)

WRITER = """
import json, logging, os, sys
from pathlib import Path
from cluster.config import find_world
from cluster.logs.writing import set_context, log_to

text, world = json.loads(sys.argv[1]), find_world(None)
Path("state").mkdir()
log_to(world.state_file("log"), "region-2", world)
set_context(lambda: {"region": 2, "epoch": 3, "tick": 4})
logging.info("name: %s", text)
logging.error("failed", exc_info=ValueError(text), stack_info=True)
logging.info("%d", text)
print(text)
print(text, file=sys.stderr)
sys.stdout.buffer.write(text.encode(errors="replace") + b"\\n")
os.write(2, b"Segmentation fault\\n")
"""


def record(message, member="region-0", level="INFO", **fields):
    return LogEntry(time=NOON, level=level, member=member, world="w", message=message, **fields)


def append(path, *records):
    with path.open("a") as file:
        file.writelines(each.as_text() + "\n" for each in records)


def messages(excerpt):
    return [each.message for each in excerpt[0]]


def logs(folder, *arguments):
    command = [sys.executable, "-m", "worldshard", "logs", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("form", ["text", "json"])
def test_no_text_that_is_logged_raised_or_printed_passes_for_a_record(tmp_path, form):
    name = 'a "b" ] \\ ü'
    (tmp_path / "world.toml").write_text(f"[world]\nname = '{name}'\n[log]\nformat = '{form}'")
    subprocess.run([sys.executable, "-c", WRITER, json.dumps(HOSTILE)], cwd=tmp_path, check=True)
    lines = (tmp_path / "state" / "world.db.log").read_text().splitlines()
    assert all(line.isprintable() and not line.startswith(tuple(FORGERIES)) for line in lines)
    assert lines[0].startswith("{") == (form == "json")

    *ours, raw = map(json.loads, logs(tmp_path, "--json").stdout.splitlines())
    keys = ("world", "member", "region", "epoch", "tick")
    assert {tuple(each[key] for key in keys) for each in ours} == {(name, "region-2", 2, 3, 4)}
    assert (ours[0]["message"] == f"name: {HOSTILE}") == (form == "json")
    assert "ValueError" in ours[1]["traceback"]
    assert (raw["member"], raw["message"]) == ("unknown", "Segmentation fault")
    assert all(line.isprintable() for line in logs(tmp_path).stdout.split("\n"))


@pytest.mark.parametrize("render", [LogEntry.as_text, LogEntry.as_json])
def test_a_record_reads_back_as_it_was_written(render):
    written = [record("] tick=9] ", region=0, epoch=1, tick=2, traceback="a\n  b"), record("")]
    assert parse("\n".join(map(render, written)).split("\n")) == written


def test_the_last_records_are_chosen_after_the_filters_and_across_a_rotation(tmp_path):
    path = tmp_path / "w.log"
    append(path, record("old", "region-1", "ERROR"), record("door", "gateway-1", "WARNING"))
    rotate(path, above=0)
    append(path, record("new", "region-10", "ERROR", traceback="x\n" * 40_000))
    append(path, *(record(str(number)) for number in range(100)))
    assert messages(read(path, Selection(2), None)) == ["98", "99"]
    assert messages(read(path, Selection(0), None)) == []
    assert messages(read(path, Selection(101), None))[0] == "new"
    assert messages(read(path, Selection(9, level="ERROR"), None)) == ["old", "new"]
    assert messages(read(path, Selection(9, ("region-1", "gateway")), None)) == ["old", "door"]


def test_a_reader_loses_nothing_when_a_rotated_log_outgrows_its_position(tmp_path):
    path = tmp_path / "w.log"
    path.write_text("one\n")
    lines, position = new_lines(path, (0, 0))
    assert lines == ["one"]
    path.write_text("one\ntwo\n")
    rotate(path, above=0)
    path.write_text("xxxxforged\n")
    assert new_lines(path, position)[0] == ["two", "xxxxforged"]


def test_follow_shows_new_records_until_it_is_interrupted(tmp_path):
    (tmp_path / "world.toml").write_text("[cluster]\nstore = 'w.db'")
    append(path := tmp_path / "w.db.log", record("a"), record("b"))
    command = [sys.executable, "-m", "worldshard", "logs", "-f", "-n", "1", "-m", "region"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as following:
        try:
            assert following.stdout.readline().endswith("] b\n")
            append(path, record("c", "store-0"), record("d"))
            assert following.stdout.readline().endswith("] d\n")
        finally:
            following.send_signal(signal.SIGTERM)


def test_a_wrong_filter_is_refused_and_no_log_is_no_error(tmp_path):
    assert "there is no level 'loud'" in logs(tmp_path, "--level", "loud").stderr
    assert "there is no member 'shard-1'" in logs(tmp_path, "-m", "shard-1").stderr
    done = logs(tmp_path, "--json")
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (0, "", [])
