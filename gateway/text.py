"""Turns a file that a user saved into text."""

import re

from charset_normalizer import from_bytes

UNICODE = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]


def decode(raw: bytes, encodings: list[str] = UNICODE, max_noise: float = 0.1) -> str:
    """Return the text with \\n line ends, or raise `UnicodeDecodeError` if no encoding fits.

    With more noise allowed, a short file in a code page that is not listed can pass for UTF-16.
    """
    found = from_bytes(raw, cp_isolation=encodings, threshold=max_noise, preemptive_behaviour=False)
    if (text := found.best()) is None:
        at = len(raw.decode(errors="replace").partition("\ufffd")[0].encode())
        raise UnicodeDecodeError("utf-8", raw, at, at + 1, "this is not text")
    # Old Windows tools end a file with Ctrl-Z, and some write \r\n in text mode, as \r\r\n.
    return re.sub(r"(?<!\r)\r+\n|\r", "\n", str(text).lstrip("\ufeff").rstrip("\x1a"))
