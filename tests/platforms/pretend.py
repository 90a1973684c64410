"""Runs a module as if on another system: `python pretend.py win32 MODULE ...`.

Modules that the system lacks cannot be imported. The project's code also sees its name in
`sys.platform`, and misses what its standard library lacks. Libraries keep their view of Linux,
since each has code of its own for the other systems, which cannot run here.
"""

import asyncio
import builtins
import ctypes
import errno
import os
import re
import runpy
import signal
import socket
import sys
import time
import warnings
from pathlib import Path
from types import ModuleType

import filelock
import psutil

OURS = "(cluster|gateway|shard|worldshard)($|[.])"

ONLY_LINUX = {
    "os": "memfd_create|sched_.etaffinity|eventfd|pidfd_open|pipe2|posix_fa.*|fdatasync|O_TMPFILE",
    "select": "epoll",
    "signal": "sigtimedwait|sigwaitinfo|SIGRT.*|pidfd_send_signal",
    "socket": "TCP_(CORK|QUICKACK|KEEPIDLE|USER_TIMEOUT)|SO_PEERCRED|SOCK_NONBLOCK",
    "mmap": "MAP_POPULATE",
    "time": "CLOCK_BOOTTIME|pthread_getcpuclockid",
}
NOT_ON_WINDOWS = {
    "os": "fork|killpg|setsid|getpgid|gete?uid|nice|uname|sysconf|getloadavg|pread|pwrite|fchmod"
    "|environb|lockf|mkfifo|register_at_fork|WNOHANG|O_(DIRECTORY|NONBLOCK|CLOEXEC|NOFOLLOW)",
    "select": "poll",
    "signal": "SIG(HUP|KILL|CONT|STOP|QUIT|PIPE|ALRM|CHLD|USR.|_BLOCK|_UNBLOCK|_SETMASK)"
    "|pthread_.*|alarm|setitimer|pause",
    "socket": "AF_UNIX|SO_REUSEPORT|MSG_DONTWAIT|TCP_NOTSENT_LOWAT",
    "mmap": "(MAP|PROT|MADV)_.*",
    "time": "clock_gettime.*|CLOCK_.*|tzset",
}
MODULES_NOT_ON_WINDOWS = "fcntl resource termios tty pty pwd grp readline uvloop ray".split()  # noqa: SIM905


def command(system, module, *arguments):
    python = sys.executable, "-X", "warn_default_encoding"
    return [*python, "-P", __file__, system, module, *map(str, arguments)]


def view_of(module, lacking, **changed):
    class View(ModuleType):
        def __getattribute__(self, name):
            if re.fullmatch(lacking, name):
                raise AttributeError(f"this system has no {module.__name__}.{name}")
            return changed[name] if name in changed else getattr(module, name)

        def __setattr__(self, name, value):
            setattr(module, name, value)

    return View(module.__name__)


def pretend(system):
    lacking, changed = dict(ONLY_LINUX), {"sys": {"platform": system}}
    if system == "win32":
        lacking = {name: f"{names}|{NOT_ON_WINDOWS[name]}" for name, names in lacking.items()}
        changed |= act_like_windows()
    views = {
        name: view_of(__import__(name), lacking.get(name, ""), **changed.get(name, {}))
        for name in lacking | changed
    }
    real_import = builtins.__import__

    def importing(name, globals=None, locals=None, fromlist=(), level=0):
        if name in views and re.match(OURS, (globals or {}).get("__name__", "")):
            return views[name]
        return real_import(name, globals, locals, fromlist, level)

    builtins.__import__ = importing
    warnings.filterwarnings("ignore", category=EncodingWarning)
    warnings.filterwarnings("error", category=EncodingWarning, module=OURS)


def act_like_windows():
    """Return what the project's code is to find in place of the real thing, by module."""
    with open(os.devnull, "rb") as file:
        filelock.lock_descriptor(file.fileno(), blocking=False)  # so that it imports `fcntl` now
        filelock.unlock_descriptor(file.fileno())
    sys.modules.update(dict.fromkeys(MODULES_NOT_ON_WINDOWS))
    sys.addaudithook(refuse_what_windows_does)
    asyncio.SelectorEventLoop.add_signal_handler = asyncio.AbstractEventLoop.add_signal_handler
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="cp1252", errors=stream.errors)

    def rename(source, target, rename=os.rename):
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, "the file already exists", str(target))
        rename(source, target)

    def load_library(name, **options):
        return ctypes.CDLL(os.fspath(name), **options)  # None is a TypeError

    class Socket(socket.socket):
        def setsockopt(self, level, option, value):
            if (level, option) == (socket.SOL_SOCKET, socket.SO_REUSEADDR):
                raise AssertionError("on Windows, this takes a port that is in use")
            super().setsockopt(level, option, value)

    def bind(self, address, bind=socket.socket.bind, set_option=socket.socket.setsockopt):
        """Windows needs no option to bind a port that only closed connections still have."""
        set_option(self, socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bind(self, address)

    os.rename, socket.socket.bind = rename, bind
    return {
        "signal": {"SIGBREAK": signal.SIGQUIT},
        "time": {"monotonic": lambda: int(time.monotonic() * 64) / 64},
        "ctypes": {"CDLL": load_library},
        "socket": {"socket": Socket},
    }


def refuse_what_windows_does(event, arguments):
    """To open a folder, and to rename, replace or delete a file that this process has open."""
    if event == "open" and re.match(OURS, sys._getframe(1).f_globals.get("__name__", "")):
        paths = [] if isinstance(arguments[0], int) else filter(os.path.isdir, arguments[:1])
    elif event in ("os.rename", "os.remove"):
        *names, folder = arguments if event == "os.remove" else arguments[:3]
        start = f"/proc/self/fd/{folder}" if folder >= 0 else ""
        paths = {os.path.realpath(os.path.join(start, os.fsdecode(name))) for name in names}
        paths &= {file.path for file in psutil.Process().open_files()}
    else:
        return
    for path in paths:
        raise PermissionError(errno.EACCES, "Windows would refuse this", str(path))


if __name__ == "__main__":
    _, system, *sys.argv = sys.argv
    sys.path[:0] = os.getcwd(), str(Path(__file__).parents[2])
    pretend(system)
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
