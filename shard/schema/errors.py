"""The exceptions of the game API."""


class GameError(Exception):
    """The game's code or settings cannot be run. The message is one line."""


class Refused(Exception):
    """Raise it to turn down a command or a login. The client is told the reason."""
