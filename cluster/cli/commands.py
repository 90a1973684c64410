"""The commands and their flags. Each imports what it needs, so that all of them start quickly."""

import io
import os
import re
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cluster.cli.terminal import Activity, say, say_json
from cluster.errors import UsageError, UserError

if TYPE_CHECKING:
    from cluster.config import WorldConfig

app = typer.Typer(
    help="Run one seamless game world on many processes.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

# A command reports an unreadable path itself, with its remedy, so Typer does not check for one.
_file_option = partial(typer.Option, metavar="FILE", readable=False)
_path_argument = partial(typer.Argument, readable=False)

Config = Annotated[
    Path | None,
    _file_option(
        "--config", "-c", help="The world file. Without it: ./world.toml, else the built-in demo."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on stdout.")]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"worldshard {version('worldshard')}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def dev(
    config: Config = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Start from an empty world, and keep the stored one.")
    ] = False,
) -> None:
    """Run the world in this process, with no Ray, and reload the game whenever a file is saved."""
    began = time.monotonic()
    from cluster.cli.dev import develop

    try:
        develop(_load_world(config), fresh, began)
    except KeyboardInterrupt:
        say("Stopped before the world was up.", stderr=True)
        raise


@app.command()
def up(
    config: Config = None,
    detach: Annotated[
        bool, typer.Option("--detach", "-d", help="Return once the world is up, and leave it so.")
    ] = False,
) -> None:
    """Run the world until Ctrl-C or `down`. On an existing Ray cluster, return once it is up."""
    from cluster.cli.up import run_world

    try:
        run_world(_load_world(config), detach)
    except KeyboardInterrupt:
        say("Stopped before the world was up.", stderr=True)
        raise


@app.command()
def down(config: Config = None) -> None:
    """Save the world and stop it. Its data stays."""
    from cluster.launch.control import stop_world

    world = _load_running_world(config)
    with closing(Activity()) as activity:
        stopped = stop_world(world, lambda: activity.show("saving the world"))
    say(f"World {world.name!r} is {'saved and stopped' if stopped else 'not running'}.")


@app.command("compile")
def compile_kernels(
    jobs: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Processes to use. Default: one a core, up to 6."),
    ] = None,
) -> None:
    """Compile worldshard's kernels into their cache, so that the first start need not."""
    from cluster.cli.compile import compile_kernels

    compile_kernels(jobs)


@app.command()
def deploy(config: Config = None) -> None:
    """Have the running world take the game code that is on disk now. Nobody is disconnected."""
    from cluster.cli.deploy import deploy_from_disk

    deploy_from_disk(_load_world(config))


@app.command()
def status(
    config: Config = None,
    as_json: Json = False,
    live: Annotated[bool, typer.Option("--watch", "-w", help="Repeat with rates.")] = False,
    interval: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Between updates of --watch. Default: 1."),
    ] = None,
) -> None:
    """Show the running world's regions and gateways."""
    from cluster.cli.status import show_status
    from cluster.cli.watch import watch
    from cluster.launch.control import fetch_status

    if interval is not None and not live:
        raise UsageError("--interval is the pace of --watch; add that or leave it out")
    if interval is not None and not 0.1 <= interval <= 3600:
        raise UsageError("--interval must be from 0.1 to 3600 seconds")
    if live:
        watch(_load_running_world(config, as_json), interval or 1.0, as_json)
    else:
        (say_json if as_json else show_status)(fetch_status(_load_running_world(config, as_json)))


@app.command()
def logs(
    config: Config = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until Ctrl-C.")] = False,
    last: Annotated[
        int,
        typer.Option(
            "--last", "-n", min=0, max=10**9, metavar="N", help="How many records to show."
        ),
    ] = 100,
    member: Annotated[
        list[str] | None,
        typer.Option(
            "--member", "-m", metavar="NAME", help="As in region-2 or gateway. Repeatable."
        ),
    ] = None,
    level: Annotated[
        str, typer.Option(help="The lowest to show: debug, info, warning, error.")
    ] = "debug",
    as_json: Json = False,
) -> None:
    """Show the world's log, running or not."""
    from cluster.cli.logs import select, show_logs

    selection = select(last, member or [], level)
    show_logs(_load_running_world(config, as_json=True), selection, follow, as_json)


@app.command()
def monitoring(
    folder: Annotated[Path, _path_argument(metavar="DIR", help="The folder to write in.")],
    config: Config = None,
    prometheus_port: Annotated[int, typer.Option(min=1, max=65535, metavar="PORT")] = 9090,
    grafana_port: Annotated[int, typer.Option(min=1, max=65535, metavar="PORT")] = 3000,
    runbook_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Where you publish the runbook.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Even if files exist.")] = False,
) -> None:
    """Write a scrape config, alerts, dashboards and a Compose file for this world."""
    from cluster.cli.monitoring import COMPOSE, MonitoringOptions, write_monitoring

    options = MonitoringOptions(prometheus_port, grafana_port, runbook_url)
    write_monitoring(_load_world(config), folder, options, overwrite)
    say(f"Wrote configs, grafana and docs in {folder}.")
    say(f"Run `docker compose -f {folder / COMPOSE} up -d`; open http://127.0.0.1:{grafana_port}.")


Wait = Annotated[
    float,
    typer.Option(
        "--wait", min=0, metavar="SECONDS", help="How long to wait for room on the cluster."
    ),
]
_TARGETS = "An entity's id, player:NAME, or Class:NAME for a service."


@app.command()
def scale(
    shards: Annotated[int | None, typer.Argument(metavar="N", min=1, help="Shards.")] = None,
    config: Config = None,
    gateways: Annotated[int | None, typer.Option(min=1, metavar="N", help="Gateways.")] = None,
    wait: Wait = 20.0,
) -> None:
    """Split or retire regions, or gateways, while people play."""
    from cluster.cli.scale import scale

    scale(_load_running_world(config), shards, gateways, wait)


@app.command()
def drain(
    node: Annotated[str, typer.Argument(metavar="NODE", help="Its address, or its id in Ray.")],
    config: Config = None,
    undo: Annotated[bool, typer.Option("--undo", help="Let it take processes again.")] = False,
    wait: Wait = 20.0,
) -> None:
    """Move regions and gateways off a node, while people play."""
    from cluster.cli.scale import drain

    drain(_load_running_world(config), node, undo, wait)


@app.command()
def inspect(
    entity: Annotated[str, typer.Argument(metavar="TARGET", help=f"{_TARGETS} Or just NAME.")],
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Show one entity, hidden properties included. A player need not be online."""
    from cluster.cli.status import show_entity
    from cluster.launch.control import send_command

    request = {"command": "inspect", "entity": _id_or_name(entity)}
    facts = send_command(_load_running_world(config, as_json), request)
    (say_json if as_json else show_entity)(facts)


@app.command()
def kick(
    entity: Annotated[str, typer.Argument(metavar="PLAYER", help="Its id, NAME or player:NAME.")],
    config: Config = None,
    reason: Annotated[str, typer.Option(help="The reason that its client is given.")] = "",
) -> None:
    """End a player's session and take it off the map. It keeps its state and may log in again."""
    from cluster.launch.control import send_command

    valid_reason = reason.encode(errors="replace").decode()
    request = {"command": "kick", "entity": _id_or_name(entity), "reason": valid_reason}
    send_command(_load_running_world(config), request)
    say(f"Player {entity.removeprefix('player:')} is logged out.")


def _id_or_name(text: str) -> int | str:
    if not text.isprintable():
        raise UsageError("a name is printable text")
    if not re.fullmatch("[0-9]+", text):
        return text if ":" in text else f"player:{text}"
    if len(text) > 16 or int(text) >= 2**53:
        raise UsageError(f"no id is that large; for a player of that name, give player:{text}")
    return int(text)


@app.command()
def call(
    target: Annotated[str, typer.Argument(metavar="TARGET", help=_TARGETS)],
    handler: Annotated[str, typer.Argument(metavar="HANDLER", help="An @external method.")],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[name=value ...]", help="Each value is text, or else JSON."),
    ] = None,
    config: Config = None,
    key: Annotated[
        str | None, typer.Option(help="A second call with this key changes nothing.")
    ] = None,
    wait: Annotated[
        float, typer.Option(min=0, max=86_400, metavar="SECONDS", help="For its outcome.")
    ] = 60.0,
    guest: Annotated[
        bool | None,
        typer.Option("--guest/--no-guest", help="player:NAME is the guest, or a token's account."),
    ] = None,
) -> None:
    """Run one of the game's external handlers, and print its result as JSON."""
    from cluster.cli.call import call

    world = _load_running_world(config, as_json=True)
    call(world, target, handler, arguments or [], key, wait, guest)


@app.command()
def profile(
    config: Config = None,
    seconds: Annotated[float, typer.Option(metavar="S", help="How long to measure.")] = 5.0,
    region: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Only this region. Repeatable.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Rank the running game's handlers by the time that they take, beside the engine's phases."""
    from cluster.cli.profile import measure, show_profile

    if not 0.5 <= seconds <= 600:
        raise UsageError("--seconds must be from 0.5 to 600")
    measured = measure(_load_running_world(config, as_json), seconds, region or [])
    (say_json if as_json else show_profile)(measured)


@app.command()
def check(config: Config = None) -> None:
    """Check the world file, the game and the store, and change nothing."""
    from cluster.config.auth_keys import key_warnings
    from cluster.launch.preflight import check_world

    world = _load_world(config)
    for remark in check_world(world)[1] + key_warnings(world):
        say(remark)
    settings, view = world.settings, world.settings.view
    say(
        f"World {world.name!r} is in order: game {world.file.world.game}, "
        f"{settings.width:.10g} by {settings.height:.10g}, {settings.tick_rate:g} ticks a second, "
        f"a view of {view}."
    )


@app.command()
def backup(
    file: Annotated[Path, _path_argument(metavar="FILE", help="The backup file.")],
    config: Config = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Even if FILE exists.")] = False,
) -> None:
    """Copy the world as it is at one moment, running or not, to a file."""
    from cluster.cli.backup import back_up_world

    back_up_world(_load_world(config), file, overwrite)


@app.command()
def restore(
    file: Annotated[Path, _path_argument(metavar="FILE", help="A backup.")],
    config: Config = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard the world that the store holds.")
    ] = False,
) -> None:
    """Load a backup into the store of a world that is not running."""
    from cluster.cli.backup import restore_world

    restore_world(_load_world(config), file, replace)


@app.command()
def new(
    folder: Annotated[Path, _path_argument(metavar="DIR", help="A new or empty folder.")],
) -> None:
    """Write a small game, its world file and a passing test."""
    from cluster.cli.new import write_starter

    names = write_starter(folder)
    say(f"Wrote {', '.join(names)} in {folder}. There, run `worldshard dev` and `pytest`.")


@app.command()
def types(
    language: Annotated[
        Literal["typescript", "csharp", "json"],
        typer.Argument(metavar="LANGUAGE", help="typescript, csharp, or json for the description."),
    ],
    folder: Annotated[Path, _path_argument(metavar="DIR", help="The folder to write in.")],
    config: Config = None,
    only_check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail if DIR is out of date.")
    ] = False,
    url: Annotated[
        str | None, typer.Option(help="Ask this running world, and not the game on disk.")
    ] = None,
    token: Annotated[
        str | None, typer.Option(help="For a --url that is not local. Default: $WORLDSHARD_TOKEN.")
    ] = None,
    guest: Annotated[
        str | None, typer.Option(metavar="NAME", help="Log in at --url as this guest, to ask.")
    ] = None,
    no_library: Annotated[
        bool, typer.Option("--no-library", help="The project has the client library as a package.")
    ] = False,
    safe_integers: Annotated[
        bool, typer.Option("--safe-integers", help="TypeScript: no integer will be a bigint.")
    ] = False,
    namespace: Annotated[
        str | None, typer.Option(metavar="NAME", help="C#: that of the types. Default: GameTypes.")
    ] = None,
) -> None:
    """Write the game's entities, commands and events as types, with the client library."""
    from cluster.cli.client_types import describe_on_disk, type_options, write_types
    from cluster.client_types.running_world import fetch_description

    options = type_options(language, not no_library, safe_integers, namespace)
    if url is None:
        if token is not None or guest is not None:
            raise UsageError("--token and --guest go with --url")
        described = describe_on_disk(_load_world(config, as_json=True))
    elif config is not None:
        raise UsageError("give --url or --config, not both")
    elif token is not None and guest is not None:
        raise UsageError("give --token or --guest, not both")
    else:
        token = token or os.environ.get("WORLDSHARD_TOKEN") or None
        described = fetch_description(url, token, guest, partial(say, stderr=True))
    write_types(described, folder, options, only_check)


@app.command()
def token(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The account.")],
    config: Config = None,
    hours: Annotated[float, typer.Option(help="How long it can be used to log in.")] = 24.0,
    admin: Annotated[
        bool, typer.Option("--admin", help="Let it use the inspector and the API.")
    ] = False,
    private_key: Annotated[Path | None, _file_option(help="For a world with a public key.")] = None,
) -> None:
    """Print a login token, for development."""
    from cluster.cli.token import make_token

    say(make_token(_load_world(config, as_json=True), name, hours, admin, private_key))


@app.command()
def bots(
    config: Config = None,
    count: Annotated[
        int | None,
        typer.Option(min=1, help="How many clients. Default: 100. A trace has one for each id."),
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(help="How long they play. Default: 10, or the whole trace.")
    ] = None,
    trace: Annotated[Path | None, _file_option(help="Replay a table of time, id, x, y.")] = None,
    columns: Annotated[
        str | None,
        typer.Option(
            metavar="NAMES",
            help="A trace's columns in order, as in frame,id,x,z,y. Default: its header.",
        ),
    ] = None,
    frame_rate: Annotated[
        float | None, typer.Option(help="Frames a second, for a trace that has frame numbers.")
    ] = None,
    speed: Annotated[float, typer.Option(help="Play a trace this many times as fast.")] = 1.0,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the walks of bots with no trace.")] = 0,
    steer: Annotated[
        bool, typer.Option("--steer", help="Steer as if with keys, turning five times a second.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Play the running world with many real clients, and report what they received."""
    from cluster.cli.bots import play, show_report

    world = _load_world(config, as_json)
    report = play(world, count, seconds, trace, speed, seed, columns, frame_rate, steer)
    (say_json if as_json else show_report)(report)
    if not report["connected"]:
        raise UserError("no bot could join; the report and the world's log say why")


def _load_world(config: Path | None, as_json: bool = False) -> "WorldConfig":
    from cluster.config import find_world
    from cluster.config.warnings import config_warnings

    world = find_world(config)
    for warning in config_warnings(world):
        say(f"Warning: {warning}.", stderr=True)
    return _note_if_demo(world, as_json)


def _load_running_world(config: Path | None, as_json: bool = False) -> "WorldConfig":
    from cluster.launch.control import find_running_world

    return _note_if_demo(find_running_world(config, lambda text: say(text, stderr=True)), as_json)


def _note_if_demo(world: "WorldConfig", as_json: bool) -> "WorldConfig":
    if world.path is None:
        say("No --config and no world.toml here: using the built-in demo world.", stderr=as_json)
    return world


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # any name prints in any locale
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="worldshard", standalone_mode=False))
    except typer.TyperException as error:
        say(f"worldshard: {error.format_message().rstrip('.')}; see `worldshard --help`", True)
        sys.exit(2)
    except (UserError, OSError) as error:
        say(f"worldshard: {error}", stderr=True)
        sys.exit(2 if isinstance(error, UsageError) else 1)
