"""The examples of docs/reference/interest.md run as printed, and the page leaves no call out."""

import inspect
import re
from pathlib import Path

import pytest

import worldshard.aoi
from shard.aoi.visibility.geometry import SHAPES

PAGE = (Path(__file__).parents[3] / "docs/reference/interest.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("example", blocks("python"), ids=range(len(blocks("python"))))
def test_an_example_holds(example, tmp_path, monkeypatch):
    (room_file,) = blocks("toml")
    (tmp_path / "rooms.toml").write_text(room_file, "utf-8")
    monkeypatch.chdir(tmp_path)
    assert "\nassert " in example
    exec(example, {})


def test_every_name_call_option_and_shape_is_on_the_page():
    space = worldshard.aoi.Space
    calls = [f"`{name}(" for name in vars(space) if not name.startswith("_")]
    options = [f"`{name}`" for name in inspect.signature(space).parameters]
    shapes = [f'`"{name}"`' for name in SHAPES]
    wanted = [*worldshard.aoi.__all__, *calls, *options, *shapes]
    assert [name for name in wanted if name not in PAGE] == []
