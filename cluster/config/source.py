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

_SLIPS = (
    (r"[\u2018\u2019\u201c\u201d\u201e]", 'it has curly quotes; use straight ones (")'),
    (r"^[^#]*[\u00a0\u200b\u202f\ufeff]", "it has an invisible character; type the line again"),
    (r"^\s*(;|//)", "a comment starts with #"),
    (r"=\s*[-+]?\d[\d.]*[, ']\d", "write a number with a decimal point and no groups: 2000.5"),
    (r"=\s*(?i:true|false|yes|no|on|off)\s*(#|$)", "write true or false, in lower case"),
    (r'=\s*"[^"]*\\', "a backslash starts an escape; write paths with /"),
    (r"=\s*(#|$)", "the value is missing; give one or remove the line"),
    (r"=\s*[-+]?[\d.]+\s*[^\d\s.#]", "write the number alone, with no unit or mark after it"),
    (r"=\s*([A-Za-z./~]|\d+\.\d+\.)", 'put text in quotes, as in name = "demo"'),
    (r"^\s*[^=\[]+$", "write key = value, a [table], or a comment that starts with #"),
)

_HEADER = re.compile(r"\s*\[\[?([^\]]+)\]")
_ASSIGNMENT = re.compile(r"([^=#]+)=")


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(
            f"cannot read {path}: {error.strerror}; give --config the path of a world file"
        ) from None
    if len(raw) > MAX_BYTES:
        raise UserError(f"{path} is too large for a world file; give --config a TOML file")
    return text_of(path, raw)


def text_of(path: Path, raw: bytes) -> str:
    try:
        return decode(raw)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{path}, line {line}: this is not {error.encoding.upper()} text; "
            "save the file as UTF-8"
        ) from None


@dataclass(frozen=True)
class Source:
    """Messages never quote a whole line, which may hold a password."""

    name: str
    text: str

    def parse(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text)
        except tomllib.TOMLDecodeError as error:
            raise self._syntax_refusal(str(error)) from None
        except (RecursionError, ValueError):
            raise self.refusal((), "a value is too long or nested too deeply; shorten it") from None

    def refusal(self, key: tuple[str, ...], problem: str) -> UserError:
        """Blame the last line that sets `key`."""
        wanted = tuple(fold(part) for part in key)
        lines = [number for number, found in self._keys() if found == wanted]
        if not lines and len(key) > 1:
            return self.refusal(key[:-1], problem)
        return UserError(f"{self.name}{f', line {lines[-1]}' if lines else ''}: {problem}")

    def reduced_to(self, keys: set[tuple[str, str]]) -> "Source":
        """Only the lines that set these keys, and their tables' headers."""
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

    def _syntax_refusal(self, message: str) -> UserError:
        lines = self.text.rstrip("\n").split("\n")
        cause, _, place = message.rpartition(" (at ")
        found = re.match(r"line (\d+)", place)
        number = min(int(found[1]), len(lines)) if found else len(lines)
        key = dict(self._keys()).get(number, ())
        if cause.startswith(("Cannot overwrite", "Cannot declare")):
            problem = f"{'.'.join(key)} is given twice; keep one"
        else:
            fixes = (fix for slip, fix in _SLIPS if re.search(slip, lines[number - 1]))
            fix = next(fixes, f"{cause[:1].lower()}{cause[1:]}; mend the TOML here")
            problem = f"cannot read {'.'.join(key) or 'this line'}: {fix}"
        return UserError(f"{self.name}, line {number}: {problem}")


def _dotted(key: str) -> tuple[str, ...]:
    return tuple(fold(part.strip().strip("\"'")) for part in key.split("."))
