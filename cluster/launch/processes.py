"""How a process that starts a world keeps track of all its descendants, and ends them.

A host that an earlier release runs pickles its id as `cluster.launch.processes.ProcessId`, and
`worldshard down` reads that id. The name must therefore stay importable from this module.
"""

import contextlib
import ctypes
import os
import sys
import time

from cluster.operating_system.processes import ProcessId, descendants, kill

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Keep every descendant a descendant, even after its own parent has died."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def own_descendants() -> list[ProcessId]:
    return sorted(descendants(os.getpid()), key=lambda process: process.pid)


def kill_descendants() -> None:
    """Leave this process without children, living or uncollected."""
    if sys.platform == "win32":
        raise NotImplementedError("only a world on Ray has descendants")
    deadline = time.monotonic() + 10
    with contextlib.suppress(ChildProcessError):  # which says that none is left
        while time.monotonic() < deadline:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                kill(own_descendants())
                time.sleep(0.01)
