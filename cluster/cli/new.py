"""`worldshard new`: copies the starter game into a folder."""

import os
import re
from importlib.resources import files
from pathlib import Path

from cluster.errors import UserError

_FILES = ("game.py", "test_game.py", "world.toml", ".gitignore")


def write_starter(folder: Path) -> tuple[str, ...]:
    """Return the names of the files. No existing file is overwritten."""
    if taken := [name for name in _FILES if os.path.lexists(folder / name)]:
        raise UserError(f"{folder / taken[0]} exists already; name a new or empty folder")
    world = re.sub(r"[^\w .-]", "_", folder.resolve().name).strip() or "world"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in _FILES:
            text = (
                files("cluster.cli").joinpath(f"starter/{name.lstrip('.')}.txt").read_text("utf-8")
            )
            (folder / name).write_text(text.replace("{world}", world), "utf-8")
    except OSError as error:
        raise UserError(
            f"cannot write in {folder}: {error.strerror}; name another folder"
        ) from None
    return _FILES
