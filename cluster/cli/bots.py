"""`worldshard bots`: plays a running world with many clients."""

import math
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from cluster.cli.terminal import Activity, say
from cluster.config import WorldConfig
from cluster.config.auth_keys import token_rules
from cluster.config.gateway_options import load_certificate
from cluster.errors import UsageError, UserError
from cluster.launch.control import fetch_status
from cluster.operating_system import event_loop
from gateway.bots import (
    BotReport,
    Trace,
    TraceError,
    TraceOptionError,
    read_trace,
    routes,
    run_bots,
)
from gateway.server.quotas import allow_open_files
from gateway.sessions.tokens import sign

_COUNT = 100
_SECONDS = 10.0
_TOKEN_SECONDS = 60.0
_OPEN_FILES = 65_536


def play(
    world: WorldConfig,
    count: int | None,
    seconds: float | None,
    trace_file: Path | None,
    speed: float,
    seed: int,
    columns: str | None,
    frame_rate: float | None,
    steer: bool = False,
) -> dict[str, Any]:
    for flag, value in (("--seconds", seconds), ("--speed", speed)):
        if value is not None and not 0 < value < math.inf:
            raise UsageError(f"{flag} must be a number above 0, not {value:g}")
    if trace_file is None:
        if speed != 1:
            raise UsageError("--speed is the pace of a trace; add --trace FILE or leave it out")
        for flag, given in (("--columns", columns), ("--frame-rate", frame_rate)):
            if given is not None:
                raise UsageError(f"{flag} describes a trace; add --trace FILE or leave it out")
        seconds = seconds or _SECONDS
    elif steer:
        raise UsageError("bots that follow a trace do not steer; leave out --steer or --trace")
    elif count is not None:
        say("A trace has one client for each id, so --count is not used.", stderr=True)
    trace = None if trace_file is None else _read(trace_file, columns, frame_rate)
    urls = [gateway["url"] for gateway in fetch_status(world)["gateways"]]
    token_for = _signer(world)
    allow_open_files(_OPEN_FILES)
    certificate = load_certificate(world)
    secure = urls and urls[0].startswith("wss:")
    with closing(Activity()) as activity:

        def show_progress(so_far: BotReport) -> None:
            online = f"{so_far.online} of {so_far.bots} online"
            activity.show("playing", f"{online}, {so_far.errors} errors")

        report = event_loop.run(
            run_bots(
                urls,
                count=count or _COUNT,
                seconds=seconds,
                trace=trace,
                speed=speed,
                seed=seed,
                progress=show_progress,
                token_for=token_for,
                route=routes.steer if steer else routes.wander,
                ssl=certificate.trusting_context() if certificate and secure else None,
            )
        )
    return report.as_dict()


def show_report(report: dict[str, Any], indent: str = "") -> None:
    width = max(map(len, report), default=0)
    for name, value in report.items():
        if isinstance(value, dict):
            if value:
                say(indent + name.replace("_", " "))
                show_report(value, indent + "  ")
        elif value is not None:
            shown = f"{value:,.1f}" if isinstance(value, float) else value
            say(f"{indent}{name.replace('_', ' '):{width}}  {shown}")


def _read(path: Path, columns: str | None, frame_rate: float | None) -> Trace:
    try:
        trace = read_trace(path, columns, frame_rate)
    except TraceOptionError as error:
        raise UsageError(str(error)) from None
    except TraceError as error:
        raise UserError(str(error)) from None
    x0, y0, x1, y1 = trace.bounds
    if (x0 == x1) != (y0 == y1):
        axis = "x" if x0 == x1 else "y"
        say(
            f"Warning: every {axis} in {path} is the same, so the bots keep to one line. "
            f"If that column is a height, choose another as {axis} with --columns.",
            stderr=True,
        )
    return trace


def _signer(world: WorldConfig) -> Callable[[str], str] | None:
    """Where guests are not let in, bots log in with tokens."""
    guests = world.file.auth.guests
    if world.file.gateway.local if guests is None else guests:
        return None
    rules = token_rules(world)
    if not rules.secret:
        raise UserError("bots cannot sign tokens for a public key; set guests = true under [auth]")
    return lambda name: sign(rules, name, _TOKEN_SECONDS)
