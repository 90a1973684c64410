"""Starts a world's supervisor and follows it, from the process that the user ran."""

import secrets
import signal
import socket
import subprocess
import sys

from cluster.config import WorldConfig
from cluster.launch.channel import Channel, Failed, Launch, Note, Stopped
from cluster.launch.ports import check_ports
from cluster.launch.processes import STOP_SIGNALS, ProcessId
from cluster.launch.runs import Lock, Run, RunFiles
from cluster.logs import open_log, rotate
from cluster.refusal import Refusal


def check_world(world: WorldConfig, *, at_primary: bool = False) -> list[str]:
    """Try the keys, the game and the store, and change nothing. Return any remarks."""
    from cluster.config.access import check_access
    from cluster.config.edge import check_certificate
    from cluster.config.game import dry_run, load_rules
    from cluster.store import PostgresUrl, StoreError, stored_entities, stored_mail

    check_access(world)
    check_certificate(world)
    rules = load_rules(world)
    try:
        warnings: list[str] = []
        store = world.store
        if at_primary and isinstance(store, PostgresUrl):
            store = store.at_primary()
        place = store, world.settings, warnings.append
        remarks = dry_run(world, rules, stored_entities(*place), stored_mail(*place))
        return warnings[:1] + remarks
    except StoreError as error:
        raise Refusal(str(error)) from None


class Launcher:
    """Closing it asks the world to stop, unless the world is detached and has started."""

    def __init__(self, world: WorldConfig, lock: Lock, detach: bool) -> None:
        self._files = RunFiles(world)
        self._ended = False
        self._failure: str | None = None
        ours, theirs = socket.socketpair()
        # The supervisor inherits this mask, and lifts it once it can stop in order.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        with theirs, open(open_log(self._files.log), "ab") as output:
            self._supervisor = subprocess.Popen(
                [sys.executable, "-P", "-m", "cluster.launch.supervisor", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=(theirs.fileno(), lock.descriptor),
                start_new_session=True,
            )
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self._channel = Channel(ours)
        self._channel.send(Launch.of(world, detach))

    @property
    def running(self) -> bool:
        return self._channel.open

    def poll(self, timeout: float) -> list[Note]:
        notes = self._channel.receive(timeout)
        for note in notes:
            self._ended |= isinstance(note, Stopped | Failed)
            if isinstance(note, Failed):
                self._failure = note.reason
        return notes

    def ask_to_stop(self) -> None:
        if self._supervisor.poll() is None:
            self._supervisor.terminate()

    def finish(self) -> None:
        """Once it is no longer running: leave nothing behind, and raise if it failed."""
        self._supervisor.wait()
        run = self._files.read()
        if (
            run is not None
            and run.scratch is not None
            and (lock := self._files.acquire(patience=1.0))
        ):
            with lock:
                self._files.clear()
        if self._failure is not None:
            raise Refusal(self._failure)
        if not self._ended:
            raise Refusal(
                "the world's supervisor died, and the world with it; "
                f"the store keeps what was committed; see {self._files.log}"
            )

    def close(self) -> None:
        self._channel.close()


def claim(world: WorldConfig, private: bool = True) -> Lock:
    """Take the world's lock and check all that can be checked before a process is started."""
    files = RunFiles(world)
    lock = files.acquire(patience=0.5)
    if lock is None:
        if run := files.read():
            files.check_same_world(run)
        where = f" on the Ray cluster at {run.address}" if run and run.address else ""
        raise Refusal(
            f"world {world.name!r} is already running{where}; "
            f"see it with {world.command('status')} or stop it with {world.command('down')}"
        )
    earlier = files.read()
    try:
        files.clear()
        path = None if world.path is None else str(world.path)
        # Until there is a supervisor, it is this process that `down` must stop.
        me = ProcessId.own()
        files.write(Run(secrets.token_hex(8), world.name, path, world.file.metrics.port, me))
        if private:
            check_ports(world)
        check_world(world, at_primary=True)
        _check_not_held(world)
        rotate(files.log, above=0)
    except BaseException:
        with lock:
            files.clear()
            if earlier is not None and earlier.address is not None:
                files.write(earlier)  # that world may still run, with a store that is no file
        raise
    return lock


def _check_not_held(world: WorldConfig) -> None:
    from cluster.store import StoreError, await_release

    try:
        await_release(world.store, world.settings)
    except StoreError as error:
        raise Refusal(str(error)) from None
