"""The text of a file that a user saved."""

import json
import re


def decode(raw: bytes, errors: str = "strict") -> str:
    """Read UTF-8, UTF-16 or UTF-32, with or without a byte order mark, and end lines with \\n.

    `errors` is as for `bytes.decode`.
    """
    text = raw.decode(json.detect_encoding(raw), errors)
    # Old Windows tools end a file with Ctrl-Z, and some write \r\n in text mode, as \r\r\n.
    return re.sub(r"(?<!\r)\r+\n|\r", "\n", text.lstrip("\ufeff").rstrip("\x1a"))
