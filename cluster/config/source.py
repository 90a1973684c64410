"""A world file as text: its TOML syntax, and the line that a key stands on."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cluster.config.fields import fold
from cluster.errors import UserError
from gateway.text import decode

MAX_BYTES = 4 * 1024 * 1024

_EXAMPLES = 'lines look like [world], name = "text in quotes", width = 0.5 or fog = true'

_HEADER = re.compile(r"\s*\[\[?([^\]]+)\]")
_ASSIGNMENT = re.compile(r"([^=#]+)=")


def read_text(path: Path, kind: str) -> str:
    """Read a TOML file. Errors call it a `kind`, such as "world file"."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
        if len(raw) > MAX_BYTES:
            raise UserError(f"{path} is too large for a {kind}: the limit is {MAX_BYTES:,} bytes")
        return decode(raw)
    except OSError as error:
        raise UserError(
            f"cannot read the {kind} {path}: {error.strerror}; check its path"
        ) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{path}, line {line}: this is not {error.encoding.upper()} text; "
            "save the file as UTF-8"
        ) from None


@dataclass(frozen=True)
class Source:
    """A TOML file's text. Its errors never quote a whole line, which may hold a password."""

    name: str
    text: str

    def parse(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text)
        except tomllib.TOMLDecodeError as error:
            raise self._syntax_error(str(error)) from None
        except (RecursionError, ValueError):
            raise self.error((), "a value is too long or nested too deeply; shorten it") from None

    def error(self, key: tuple[str, ...], problem: str) -> UserError:
        """An error that points at the last line that sets `key`, or else at its table."""
        wanted = tuple(fold(part) for part in key)
        lines = [number for number, found in self._keys() if found == wanted]
        if not lines and len(key) > 1:
            return self.error(key[:-1], problem)
        return UserError(f"{self.name}{f', line {lines[-1]}' if lines else ''}: {problem}")

    def reduced_to(self, keys: set[tuple[str, str]]) -> "Source":
        """A copy with only the lines that set these keys, and their tables' headers."""
        wanted, lines = {*keys, *(key[:1] for key in keys)}, self.text.split("\n")
        kept = (lines[number - 1] for number, found in self._keys() if found in wanted)
        return Source(self.name, "\n".join(kept))

    def _keys(self) -> list[tuple[int, tuple[str, ...]]]:
        keys = []
        table: tuple[str, ...] = ()
        for number, line in enumerate(self.text.split("\n"), start=1):
            if header := _HEADER.match(line):
                table = _dotted(header[1])
                keys.append((number, table))
            elif assignment := _ASSIGNMENT.match(line):
                keys.append((number, table + _dotted(assignment[1])))
        return keys

    def _syntax_error(self, message: str) -> UserError:
        """tomllib's message, with the key of its line and the one character that it stopped at."""
        lines = self.text.rstrip("\n").split("\n")
        cause, _, place = message.rpartition(" (at ")
        found = re.match(r"line (\d+), column (\d+)", place)
        number = min(int(found[1]), len(lines)) if found else len(lines)
        key = ".".join(dict(self._keys()).get(number, ())) or "this line"
        if cause.startswith(("Cannot overwrite", "Cannot declare")):
            return UserError(f"{self.name}, line {number}: {key} is given twice; keep one")
        character = lines[number - 1][int(found[2]) - 1 :][:1] if found else ""
        where = f"{character!r} in column {found[2]}" if found and character else "its end"
        return UserError(
            f"{self.name}, line {number}: {key} is not valid TOML at {where} ({cause}); {_EXAMPLES}"
        )


def _dotted(key: str) -> tuple[str, ...]:
    return tuple(fold(part.strip().strip("\"'")) for part in key.split("."))
