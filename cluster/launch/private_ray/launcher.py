"""Starts a world's supervisor and follows it, from the process that the user ran."""

import signal

from cluster.config import WorldConfig
from cluster.errors import UserError
from cluster.launch.channel import ChannelMessage, Failed, Stopped, start_child
from cluster.launch.processes import STOP_SIGNALS
from cluster.logs.writing import open_log
from cluster.run.files import Lock, RunFiles


class Launcher:
    """Closing `channel` asks the world to stop, unless the world is detached and has started."""

    def __init__(self, world: WorldConfig, lock: Lock, detach: bool) -> None:
        self._files = RunFiles(world)
        command = ["cluster.launch.private_ray.supervisor"]
        # The supervisor inherits this mask, and lifts it once it can stop in order.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        with open(open_log(self._files.log), "ab") as log:
            descriptors = log.fileno(), lock.fileno()
            self.supervisor, self.channel = start_child(command, world, detach, *descriptors)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def finish(self, last: ChannelMessage | None) -> None:
        """Clean up once the channel has closed. Raise unless its last message was `Stopped`."""
        self.supervisor.wait()
        if (run := self._files.read()) and run.scratch is not None:
            self._files.clear_if_stopped(timeout=1.0)
        if isinstance(last, Failed):
            raise UserError(last.reason)
        if not isinstance(last, Stopped):
            raise UserError(
                "the world's supervisor died, and the world with it; "
                f"the store keeps what was committed; see {self._files.log}"
            )
