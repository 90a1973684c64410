"""Escapes NUL, which PostgreSQL's text cannot hold: byte 0 is stored as 1 1, and byte 1 as 1 2."""

import re


def escaped(text: str) -> str:
    return text.replace("\1", "\1\2").replace("\0", "\1\1")


def original(text: str) -> str:
    return (
        re.sub("\1([\1\2])", lambda found: chr(ord(found[1]) - 1), text) if "\1" in text else text
    )
