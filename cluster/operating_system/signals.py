"""The signals that ask a world to stop in order."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

if sys.platform == "win32":
    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
else:
    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def heeded_stop_signals() -> list[signal.Signals]:
    """Under nohup a hang-up is ignored, and must stay so."""
    return [n for n in STOP_SIGNALS if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]


@contextmanager
def stop_signals_blocked() -> Iterator[None]:
    """A process that is started meanwhile has them blocked too. Windows cannot block a signal."""
    with ExitStack() as undo:
        if sys.platform != "win32":
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield
