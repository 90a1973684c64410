"""Names, strings and comments that are safe in both TypeScript and C#, whatever the game's text."""

import re
import unicodedata
from collections.abc import Callable, Iterable

from cluster.client_types.model import Field

_LETTERS = {"Lu", "Ll", "Lt", "Lm", "Lo"}
_AFTER_A_LETTER = _LETTERS | {"Mn", "Mc", "Nd"}

# Control codes, line breaks, changes of direction and halves of pairs. They are listed, because
# `str.isprintable` differs between versions of Python and the output must not.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)


def identifier(text: str) -> str:
    """`text` with each run of characters that a name cannot hold as one underscore."""
    kept = "".join(c if c == "_" or _is_one_of(c, _AFTER_A_LETTER) else " " for c in text)
    name = "_".join(kept.split())
    return name if name and (name[0] == "_" or _is_one_of(name[0], _LETTERS)) else f"_{name}"


def _is_one_of(character: str, categories: set[str]) -> bool:
    """A compiler may know an older Unicode than Python does, and C# takes only 16 bits."""
    then, now = unicodedata.ucd_3_2_0.category(character), unicodedata.category(character)
    return character <= "\uffff" and then in categories and now in categories


class Scope:
    """Hands out names that differ from each other and from the reserved ones."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken = set(reserved)

    def take(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def take_all(self, names: Iterable[str], style: Callable[[str], str]) -> dict[str, str]:
        """Who gets a contested name does not depend on the order of the declarations."""
        ordered = sorted(names, key=lambda name: (style(name) != name, len(name), name.swapcase()))
        return {name: self.take(style(name)) for name in ordered}


def quoted(text: str) -> str:
    return '"' + _escaped(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def comment_lines(*texts: str | None) -> list[str]:
    """The writer still has to escape what is special in its own kind of comment."""
    lines = (line for text in texts if text for line in text.strip().splitlines())
    return [_escaped(line.expandtabs(4)).rstrip() for line in lines]


def _escaped(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def remarks(field: Field) -> str:
    """What only the server checks or fills in, for a field's comment."""
    given = field.type
    limits = {
        "At least": given.min,
        "Above": given.above,
        "At most": given.max,
        "Below": given.below,
    }
    said = [f"{words} {limit}." for words, limit in limits.items() if limit is not None]
    if given.format:
        said.insert(0, f"Format: {given.format}.")
    if isinstance(field.default, str):
        said.append(f"Default: {quoted(field.default)}.")
    elif isinstance(field.default, int | float):
        said.append(f"Default: {str(field.default).lower()}.")
    return " ".join(said)


def indented(lines: Iterable[str], by: str) -> list[str]:
    return [by + line if line else line for line in lines]
