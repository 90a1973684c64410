"""Loads the game that a world file names: a built-in game, a module or a .py file."""

import importlib
import importlib.util
import os
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

import shard.builtin_games
from cluster.config.world import WorldConfig
from cluster.errors import UserError
from shard.game.code import GameCode
from shard.game.rules import Rules
from shard.messages.storage import Mail, Record
from shard.messages.tables import StoredRow
from shard.schema.errors import GameError

_KEY = ("world", "game")

_OUR_PACKAGES = ("cluster", "gateway", "shard")


SpecAt = Callable[[str, str], ModuleSpec | None]
"""Given a module's name and its file's path, says how to import it. None if there is no file."""


def _spec_on_disk(name: str, path: str) -> ModuleSpec | None:
    return importlib.util.spec_from_file_location(name, path) if os.path.isfile(path) else None


def load_rules(world: WorldConfig, spec_at: SpecAt = _spec_on_disk) -> Rules:
    """Import the game and let it check its `[game]` table. This runs the game's own code."""
    name = world.file.world.game
    with blaming_the_game(world):
        is_file = name.endswith(".py")
        module = _import_file(world, name, spec_at) if is_file else _import_module(world, name)
        rules = Rules.from_module(module)
        rules.check(world.settings)
    return rules


@contextmanager
def blaming_the_game(world: WorldConfig) -> Iterator[None]:
    """Turns whatever the game's code raises into a UserError, with its file and line."""
    try:
        yield
    except UserError:
        raise
    except GameError as error:
        raise UserError(f"{world.source.name}: game {world.file.world.game}: {error}") from None
    except (Exception, SystemExit) as error:
        raise does_not_load(world, error) from None


def does_not_load(world: WorldConfig, error: BaseException) -> UserError:
    name = world.file.world.game
    return UserError(f"game {name} does not load: {_describe(error)}; fix it there")


@contextmanager
def in_folder_of(world: WorldConfig) -> Iterator[None]:
    """Gives a game the working folder that it has in a region, wherever a command was typed."""
    with ExitStack() as stack:
        with suppress(OSError):  # such as from a folder that has been removed
            stack.enter_context(chdir(world.folder))
        yield


def dry_run(
    world: WorldConfig,
    code: GameCode,
    stored: Iterable[Record] | None,
    mail: Iterable[Mail] = (),
    table_rows: Iterable[StoredRow] = (),
) -> list[str]:
    """Have the game load what is stored, or populate a new world, and keep none of it.

    Return remarks for the operator.
    """
    from shard.dry_run import first_terrains, try_loading, try_populating

    game = f"game {world.file.world.game}"
    if stored is not None:
        with in_folder_of(world):
            first_terrains(code.settings, code.rules)  # for any warnings about its map
        try:
            with in_folder_of(world):
                return try_loading(stored, mail, code.rules, table_rows, code.settings.maps)
        except GameError as error:
            raise UserError(
                f"{game}: {error}; keep the earlier code, or see 'Changing a game' in the manual"
            ) from None
    try:
        with in_folder_of(world):
            try_populating(code.settings, code.rules)
    except (Exception, SystemExit) as error:
        cause = _describe(error, "populate")
        raise UserError(f"{game} cannot populate the world: {cause}; mend the game") from None
    return [f"There is no world in {world.store} yet, so this is a new one."]


def _import_module(world: WorldConfig, name: str) -> ModuleType:
    built_in = [module.name for module in pkgutil.iter_modules(shard.builtin_games.__path__)]
    if name.lower() in built_in:
        return importlib.import_module(f"shard.builtin_games.{name.lower()}")
    _add_to_sys_path(world.folder)
    if all(part.isidentifier() for part in name.split(".")):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
    raise world.source.error(
        _KEY,
        f"there is no game {name!r}; name a built-in game ({', '.join(built_in)}), "
        "an installed module or a .py file",
    )


def _import_file(world: WorldConfig, name: str, spec_at: SpecAt) -> ModuleType:
    path = world.resolve(name)
    if (spec := spec_at("worldshard_game", str(path))) is None:
        raise world.source.error(
            _KEY, f"there is no file {path}; a game's path starts from the world file's folder"
        )
    _add_to_sys_path(path.parent)
    # Use its own name if that is free, so that a module that imports it gets the same classes.
    own = importlib.util.find_spec(path.stem) if path.stem.isidentifier() else None
    if own is not None and own.origin == str(path):
        return importlib.import_module(path.stem)
    if getattr(sys.modules.get("worldshard_game"), "__file__", None) == str(path):
        return sys.modules["worldshard_game"]
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[spec.name]
        raise
    return module


def _add_to_sys_path(folder: Path) -> None:
    for name in _OUR_PACKAGES:
        ours = Path(shard.__file__).resolve().parents[1] / name / "__init__.py"
        for module in (folder / f"{name}.py", folder / name / "__init__.py"):
            if module.is_file() and module.resolve() != ours:
                raise UserError(f"{module} has the name of worldshard's package {name}; rename it")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _describe(error: BaseException, function: str = "<module>") -> str:
    if isinstance(error, SyntaxError):
        place = f" at {error.filename}, line {error.lineno}" if error.filename else ""
        return f"{error.msg}{place}"
    frames = traceback.extract_tb(error.__traceback__)
    cause = traceback.format_exception_only(error)[0].strip()
    ours = tuple(f"{Path(shard.__file__).parents[1] / name}{os.sep}" for name in _OUR_PACKAGES)
    theirs = [frame for frame in reversed(frames) if not frame.filename.startswith(ours)]
    if not theirs:
        return cause
    blamed = next((frame for frame in theirs if frame.name == function), theirs[0])
    return f"{cause} at {blamed.filename}, line {blamed.lineno}"
