"""The signals that ask a world to stop in order."""

import signal
import sys

if sys.platform == "win32":
    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
else:
    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def heeded_stop_signals() -> list[signal.Signals]:
    """Under nohup a hang-up is ignored, and must stay so."""
    return [n for n in STOP_SIGNALS if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
