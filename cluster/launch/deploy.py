"""The asking side of a deploy, whose steps are in `cluster/coordinator/rollout.py`."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cluster.config import WorldConfig, parse_world
from cluster.config.source import Source
from cluster.coordinator.rollout import LEASE_SECONDS, DeployState
from cluster.errors import NotAnswering, UserError
from cluster.run.development import with_running_store
from cluster.run.files import RunFiles

Send = Callable[[dict[str, Any]], dict[str, Any]]
"""Gives the coordinator a command."""

_NO_ANSWER_SECONDS = 60.0
"""Enough to replace a coordinator."""


def running_world(on_disk: WorldConfig, send: Send) -> tuple[WorldConfig, str]:
    """The world as it was started, and the version that it runs now."""
    facts = send({"command": "code"})
    world = parse_world(Source(on_disk.source.name, facts["text"]), on_disk.path, on_disk.folder)
    world, run = with_running_store(world), RunFiles(world).read()
    if isinstance(world.store, Path) and (run is None or run.id != facts["run"]):
        raise UserError(
            f"the new code has to be checked against {facts['store']}; deploy from the folder "
            "and the machine where the world was started"
        )
    return world, facts["version"]


def roll_out(
    version: str, send: Send, check_store: Callable[[], list[str]], show: Callable[[str], None]
) -> tuple[list[str], float | None]:
    """Return the check's remarks and the seconds of the pause, if known, once the version runs."""
    request = {"command": "deploy", "key": secrets.token_hex(8), "version": version}
    remarks: list[str] = []
    try:
        answer = _ask(send, request | {"step": "begin"})
        while answer["state"] != DeployState.DONE:
            if answer["state"] == DeployState.FAILED:
                raise UserError(f"{answer['failure']}; the world goes on with the code it had")
            show(answer["state"])
            if is_ready := answer["state"] == DeployState.CHECKING:
                with _repeating(lambda: send(request | {"step": "renew"})):
                    remarks = check_store()
            answer = _ask(send, request | {"step": "confirm" if is_ready else "wait"})
    except BaseException as error:
        reason = str(error) if isinstance(error, UserError) else "its command was interrupted"
        with suppress(UserError):
            send(request | {"step": "cancel", "reason": reason[:1000]})
        raise
    return remarks, answer["pause"]


def _ask(send: Send, request: dict[str, Any]) -> dict[str, Any]:
    """Each request can be repeated."""
    deadline = time.monotonic() + _NO_ANSWER_SECONDS
    while True:
        try:
            return send(request)
        except NotAnswering as error:
            if time.monotonic() > deadline:
                raise UserError(f"{error}; `status` then says which version runs") from None
            time.sleep(0.25)


@contextmanager
def _repeating(action: Callable[[], object]) -> Iterator[None]:
    def repeat() -> None:
        while not done.wait(LEASE_SECONDS / 5):
            with suppress(UserError):
                action()

    done, thread = threading.Event(), threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
