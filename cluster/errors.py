"""The errors that a user can act on, and the escaping of text that is shown to a user."""


class UserError(Exception):
    """One line that names a cause and its fix. The command line shows it without a traceback."""


class NotAnswering(UserError):
    """The world runs, and its coordinator cannot answer just now."""


class UsageError(UserError):
    """A wrong flag or argument. The command exits with status 2."""


def printable(text: str) -> str:
    """`text` with every character that could move a cursor or start a line written as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
