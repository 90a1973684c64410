"""What a player may be called. Code points are listed, so no version of Unicode has a say."""

import re

MAX_ACCOUNT_NAME = 256
"""In code points."""

_BANNED = re.compile(
    r"[\x00-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u200b\u200e\u200f\u2028-\u202e"
    r"\u2060-\u206f\u2800\u3164\ud800-\udfff\ufeff\uffa0\ufff0-\uffff]"
)
"""Controls, line breaks, changes of direction, and fillers that show as nothing."""

_BLANK = r" \xa0\u1680\u180e\u2000-\u200d\u202f\u205f\u3000"
_MODIFIER = r"\u180b-\u180f\ufe00-\ufe0f\U000e0000-\U000e0fff"
_BAD_END = re.compile(rf"\A[{_BLANK}{_MODIFIER}]|[{_BLANK}]\Z")


def name_fault(name: str, longest: int) -> str | None:
    """What is wrong with a name, to follow the words "a name". It repeats no text of the name."""
    if not 0 < len(name) <= longest:
        return f"must have 1 to {longest} characters"
    if found := _BANNED.search(name):
        return f"may not hold U+{ord(found[0]):04X}, which is not printable"
    if _BAD_END.search(name):
        return "may not start or end with a space or an invisible character"
    return None
