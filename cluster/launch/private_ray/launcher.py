"""Starts a world's supervisor and follows it, from the process that the user ran."""

import signal
import socket
import subprocess
import sys

from cluster.config import WorldConfig
from cluster.errors import UserError
from cluster.launch.channel import Channel, Failed, Launch, Note, Stopped
from cluster.launch.processes import STOP_SIGNALS
from cluster.logs import open_log
from cluster.run.files import Lock, RunFiles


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
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "cluster.launch.private_ray.supervisor",
                    str(theirs.fileno()),
                ],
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
            raise UserError(self._failure)
        if not self._ended:
            raise UserError(
                "the world's supervisor died, and the world with it; "
                f"the store keeps what was committed; see {self._files.log}"
            )

    def close(self) -> None:
        self._channel.close()
