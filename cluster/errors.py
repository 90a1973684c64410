"""The error that a user can act on, and the rule for showing text that others wrote."""


class UserError(Exception):
    """One line that names a cause and its fix. The command line shows it without a traceback."""


class Unanswered(UserError):
    """The world runs, but its coordinator did not answer. Asking again may succeed."""


class UsageError(UserError):
    """Its cause is on the command line."""


def printable(text: str) -> str:
    """`text` with every character that could move a cursor or start a line written as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
