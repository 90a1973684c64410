import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from cluster.store import open_store
from cluster.store.errors import StoreError
from shard.messages.storage import Commit, Record
from shard.settings import WorldSettings
from tests.cluster.store.records import check_store

SETTINGS = WorldSettings()


@pytest.fixture
def path(tmp_path):
    """A world of four regions that has run for 200 ticks."""
    path = tmp_path / "state" / "world.db"
    with closing(open_store(path, SETTINGS, 4, now=5000.0)) as store:
        store.open_region(0, b"nonce", 5000.0)
        records = [Record(n, 0, 0, 0, b"leg", bytes(500)) for n in range(200)]
        store.commit(0, Commit(1, 200, records=records), 5010.0)
    return path


@pytest.mark.parametrize("tick_rate", [20, 7, 60])
def test_world_time_goes_on_from_the_last_commit_at_any_tick_rate(path, tick_rate):
    settings = replace(SETTINGS, tick_rate=tick_rate)
    open_store(path, settings, 9, now=90_000.0, run="second").close()
    with closing(open_store(path, settings, 9, now=90_000.5, run="second")) as store:
        opened = store.open_region(0, b"next", 90_001.0)

    assert opened.last_tick == 10 * tick_rate
    assert opened.world_time == pytest.approx(11 + 1 / tick_rate)
    assert (len(opened.regions.bounds), len(opened.entities)) == (4, 200)


def run_sql(statement):
    def change(path):
        with closing(sqlite3.connect(path)) as db:
            db.execute(statement)

    return change


@pytest.mark.parametrize(
    ("damage", "settings", "says"),
    [
        (lambda path: path.write_text("shopping list\n" * 100), {}, "no world's store"),
        (lambda path: path.write_bytes(path.read_bytes()[:50_000]), {}, "damaged"),
        (run_sql("PRAGMA application_id = 7"), {}, "another program's"),
        (run_sql("PRAGMA user_version = 99"), {}, "upgrade worldshard"),
        (lambda path: None, {"name": "other"}, "holds the world 'demo'"),
        (lambda path: None, {"width": 10.0}, "2000 by 2000"),
    ],
)
def test_a_file_that_is_not_this_world_is_refused_in_one_line_and_untouched(
    path, damage, settings, says
):
    damage(path)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=says) as refusal:
        open_store(path, replace(SETTINGS, **settings), 4, now=0.0)

    assert "\n" not in str(refusal.value)
    assert path.read_bytes() == before


def test_a_folder_or_a_place_that_cannot_be_made_is_refused(path):
    for wrong in (path.parent, path / "below-a-file.db"):
        with pytest.raises(StoreError, match="must name a writable file"):
            open_store(wrong, SETTINGS, 4, now=0.0)


def test_checking_a_world_that_does_not_exist_creates_nothing(tmp_path):
    check_store(tmp_path / "state" / "world.db", SETTINGS)

    assert list(tmp_path.iterdir()) == []
