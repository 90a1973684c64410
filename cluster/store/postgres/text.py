"""Escapes NUL, which PostgreSQL's text cannot hold: byte 0 is stored as 1 1, and byte 1 as 1 2."""

import re

_JSON_ESCAPES = {rb"\u0000": rb"\u0001\u0001", rb"\u0001": rb"\u0001\u0002", rb"\\": rb"\\"}
_JSON_ORIGINALS = {escape: original for original, escape in _JSON_ESCAPES.items()}


def escaped(text: str) -> str:
    return text.replace("\1", "\1\2").replace("\0", "\1\1")


def original(text: str) -> str:
    return (
        re.sub("\1([\1\2])", lambda found: chr(ord(found[1]) - 1), text) if "\1" in text else text
    )


def escaped_json(data: bytes) -> bytes:
    if rb"\u000" not in data:
        return data
    return re.sub(rb"\\\\|\\u000[01]", lambda found: _JSON_ESCAPES[found[0]], data)


def original_json(data: bytes) -> bytes:
    if rb"\u0001" not in data:
        return data
    return re.sub(rb"\\\\|\\u0001\\u000[12]", lambda found: _JSON_ORIGINALS[found[0]], data)
