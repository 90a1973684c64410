"""`worldshard types`: writes a game's types, with the client library, in a folder."""

import json
from pathlib import Path
from typing import NamedTuple

import gateway
from cluster.cli.terminal import say
from cluster.client_types.csharp import DEFAULT_NAMESPACE, is_namespace, write_csharp
from cluster.client_types.folder import plan_update
from cluster.client_types.model import Description, read_description
from cluster.client_types.typescript import write_typescript
from cluster.config import WorldConfig
from cluster.config.game import blaming_the_game, in_folder_of, load_rules
from cluster.errors import UsageError, UserError
from shard.game.description import describe

_LIBRARIES = Path(gateway.__file__).parent
_JAVASCRIPT_FILES = "worldshard.js", "worldshard.d.ts"
_CSHARP_FOLDER = "Worldshard"


class TypeOptions(NamedTuple):
    language: str
    with_library: bool
    safe_integers: bool
    namespace: str


def type_options(
    language: str, with_library: bool, safe_integers: bool, namespace: str | None
) -> TypeOptions:
    if safe_integers and language != "typescript":
        raise UsageError("--safe-integers is for typescript")
    if namespace is not None and language != "csharp":
        raise UsageError("--namespace is for csharp")
    if namespace is not None and not is_namespace(namespace):
        raise UsageError(
            "--namespace must be a C# name, such as Isles.Net, outside System and Worldshard"
        )
    return TypeOptions(language, with_library, safe_integers, namespace or DEFAULT_NAMESPACE)


def describe_on_disk(world: WorldConfig) -> object:
    with in_folder_of(world):
        rules = load_rules(world)
    with blaming_the_game(world):
        return describe(rules)


def write_types(described: object, folder: Path, options: TypeOptions, only_check: bool) -> None:
    game = read_description(described)
    if options.language == "json":
        files, earlier = {"game.json": json.dumps(described, indent=2) + "\n"}, None
    elif options.language == "typescript":
        files, earlier = _typescript_files(game, options), "worldshard.*"
    else:
        files, earlier = _csharp_files(game, options), f"{_CSHARP_FOLDER}/**/*.cs"
    update = plan_update(folder, files, earlier)
    if not update.changed and not update.obsolete:
        say(f"{folder} is up to date with the game's fingerprint {game.fingerprint}.")
    elif only_check:
        names = _listed([*update.changed, *update.obsolete])
        raise UserError(f"{folder} is out of date in {names}; run this again without --check")
    else:
        update.apply()
        if update.changed:
            names = _listed([*update.changed])
            say(f"Wrote {names} in {folder}. The game's fingerprint is {game.fingerprint}.")
        if update.obsolete:
            say(f"Removed {_listed(update.obsolete)}, which this command had written in {folder}.")


def _typescript_files(game: Description, options: TypeOptions) -> dict[str, str]:
    if not options.with_library:
        return write_typescript(game, "worldshard", options.safe_integers)
    files = write_typescript(game, "./worldshard.js", options.safe_integers)
    source = _LIBRARIES / "javascript"
    return files | {name: (source / name).read_text("utf-8") for name in _JAVASCRIPT_FILES}


def _csharp_files(game: Description, options: TypeOptions) -> dict[str, str]:
    files, source = write_csharp(game, options.namespace), _LIBRARIES / "csharp/Runtime"
    for path in sorted(source.rglob("*.cs")) if options.with_library else ():
        files[f"{_CSHARP_FOLDER}/{path.relative_to(source).as_posix()}"] = path.read_text("utf-8")
    return files


def _listed(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= 4 else f"{names[0]} and {len(names) - 1} more files"
