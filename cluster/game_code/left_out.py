"""What lies beside a game and stays out of its bundles."""

import os
import re
from pathlib import Path

from cluster.config import WorldConfig

_SKIPPED_FOLDERS = ("__pycache__", "node_modules")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_SECRET_SUFFIXES = (".env", ".key", ".p12", ".pfx", ".backup")
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----(\s|\\[rn])+[A-Za-z0-9+/]{4}")
"""Searched for anywhere in a file, since a service account's JSON has a key inside it."""


def is_skipped(name: str) -> bool:
    return name.startswith(".") or name in _SKIPPED_FOLDERS


def is_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / mark) for mark in _ENVIRONMENT_MARKS)


def is_private(world: WorldConfig, path: Path) -> bool:
    real, store = Path(os.path.realpath(path)), world.named_store
    secret = world.file.auth.secret_file
    if real.is_relative_to(world.resolve("state")) or (secret and real == world.resolve(secret)):
        return True
    return (
        isinstance(store, Path)
        and real.parent == store.parent
        and re.match(rf"{re.escape(store.name)}($|-|\.(lock|run|log|key|code|dev))", real.name)
        is not None
    )


def is_secret(path: Path, data: bytes) -> bool:
    if path.suffix == ".py":  # leaving a module out would break the game
        return False
    return path.suffix in _SECRET_SUFFIXES or _PRIVATE_KEY.search(data) is not None
