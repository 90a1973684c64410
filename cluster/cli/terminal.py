"""Prints the commands' output. Text is never read as markup, nor passed on as control codes."""

import contextlib
import json
import sys

from rich.console import Console
from rich.progress_bar import ProgressBar
from rich.status import Status
from rich.table import Table
from rich.text import Text

from cluster.errors import printable

_UNWRAPPED_WIDTH = 10_000
_BAR_WIDTH = 20


def console(stderr: bool = False) -> Console:
    terminal = Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not terminal.is_terminal:
        terminal.width = _UNWRAPPED_WIDTH  # so that a row stays one line for grep
    return terminal


def say(line: str, stderr: bool = False) -> None:
    with contextlib.suppress(OSError):  # a terminal that has gone must not cut a shutdown short
        print(printable(line), file=sys.stderr if stderr else sys.stdout, flush=True)


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2))


class Activity:
    """Shows a command's current step on stderr: a spinner on a terminal, else a line per step."""

    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._spinner = Status("", console=self._console)
        self._step = ""

    def show(self, step: str, detail: str = "", fraction: float | None = None) -> None:
        """With the `fraction` that is done, a terminal also shows a bar."""
        line = f"{step} ({detail})" if detail else step
        if self._console.is_interactive:
            text, row = Text(printable(line)), Table.grid(padding=(0, 1))
            row.add_row(ProgressBar(1.0, fraction or 0.0, width=_BAR_WIDTH), text)
            self._spinner.update(text if fraction is None else row)
            self._spinner.start()  # does nothing while it runs
        elif step != self._step:
            say(f"{line} ...", stderr=True)
        self._step = step

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._spinner.stop()
