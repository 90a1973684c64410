"""What the asyncio client raises. Text from the server has its control characters escaped."""

from gateway.protocol import Code, printable
from gateway.protocol.messages import Goodbye


class ClientError(Exception):
    """The base of every error below."""


class CommandError(ClientError):
    """The command reached the world, which turned it down.

    `code` is "refused", "unknown_command", "bad_arguments" or "failed".
    """

    def __init__(self, command: str, code: str, reason: str) -> None:
        super().__init__(command, code, reason)
        self.command, self.code, self.reason = command, code, reason

    def __str__(self) -> str:
        reason = self.reason.removeprefix(f"{self.command}: ")
        return printable(f"{self.command}: {reason} ({self.code})", 1000)


class OutcomeUnknown(ClientError):
    """The session ended, or a reply did not come. The command takes effect once or not at all."""


class Disconnected(ClientError, ConnectionError):
    """The session is over, or never began. `code` is a goodbye's, or one of the client's own."""

    def __init__(self, code: str, reason: str) -> None:
        self.code, self.reason = printable(str(code)), printable(reason)
        super().__init__(f"{self.reason} ({self.code})")

    def __reduce__(self) -> tuple[type["Disconnected"], tuple[str, str]]:
        return type(self), (self.code, self.reason)


class Unreachable(Disconnected):
    """No gateway answered, at the start or for as long as the client tried to resume."""


class LoginRefused(Disconnected):
    """The gateway or the game did not admit the login."""


class Replaced(Disconnected):
    """The account has logged in somewhere else."""


class Expired(Disconnected):
    """The connection was lost for longer than the world's grace period."""


def error_of(command: str, code: str, reason: object) -> ClientError:
    """Return the exception for a call whose result has an error code."""
    if code == "unknown":
        return OutcomeUnknown(printable(f"{command} may or may not complete: {reason}", 1000))
    return CommandError(command, code, str(reason))


def error_for(goodbye: Goodbye, *, admitted: bool) -> Disconnected:
    kinds: dict[str, type[Disconnected]] = {Code.REPLACED: Replaced, Code.EXPIRED: Expired}
    kind = kinds.get(goodbye.code, Disconnected if admitted else LoginRefused)
    return kind(goodbye.code, goodbye.reason)
