"""C#'s names, literals and comments."""

import json
from collections.abc import Iterable
from html import escape

from cluster.client_types.model import Scalar
from cluster.client_types.source_text import comment_lines, identifier, indented, quoted

KEYWORDS = frozenset(
    """
    abstract as await base bool break byte case catch char checked class const continue decimal
    default delegate do double else enum event explicit extern false finally fixed float for foreach
    global goto if implicit in int interface internal is lock long namespace new null object
    operator out override params private protected public readonly ref return sbyte sealed short
    sizeof stackalloc static string struct switch this throw true try typeof uint ulong unchecked
    unsafe ushort using virtual void volatile while
    """.split()  # noqa: SIM905
)

OBJECT_MEMBERS = (
    "Equals",
    "Finalize",
    "GetHashCode",
    "GetType",
    "MemberwiseClone",
    "ReferenceEquals",
    "ToString",
)


def pascal(text: str) -> str:
    """Never a keyword, since those are in lower case."""
    return identifier("".join(word[:1].upper() + word[1:] for word in identifier(text).split("_")))


def member_name(text: str) -> str:
    """That of an enum's member: `VERY_RARE` becomes `VeryRare`."""
    return pascal(text.lower() if text.isupper() else text)


def camel(text: str) -> str:
    name = pascal(text)
    name = identifier(name[:1].lower() + name[1:])
    return f"@{name}" if name in KEYWORDS else name


def constant(value: Scalar) -> str:
    """An expression that converts to the library's `Value`."""
    if isinstance(value, str):
        return quoted(value)
    return "Value.Null" if value is None else json.dumps(value)


def comment(*texts: str | None) -> list[str]:
    lines = [escape(line, quote=False) for line in comment_lines(*texts)]
    if len(lines) < 2:
        return [f"/// <summary>{line}</summary>" for line in lines]
    return ["/// <summary>", *(f"/// {line}".rstrip() for line in lines), "/// </summary>"]


def block(start: str, *groups: Iterable[str], end: str = "") -> list[str]:
    """Braces around some groups of lines, with an empty line between groups."""
    lines = [line for group in map(list, groups) if group for line in ("", *group)]
    return [start, "{", *indented(lines[1:], "    "), f"}}{end}"]


def call(start: str, arguments: Iterable[str], end: str) -> list[str]:
    """A call with each argument on a line of its own."""
    lines = ",\n".join(f"    {argument}" for argument in arguments)
    return f"{start}(\n{lines}){end}".split("\n") if lines else [f"{start}(){end}"]
