"""The ways in which a store fails."""

from cluster.errors import UserError


class StoreError(UserError):
    """The store cannot be used. The message is one line, with the fix."""


class Outage(StoreError):
    """A failure that may pass. Each request took effect whole or not at all, and can be resent."""


class LeaseLost(StoreError):
    """Another process has opened the store since, and this one can change nothing more."""

    def __init__(self) -> None:
        super().__init__("another process has taken the store over")


GONE = "the store no longer holds this world; put it back, or stop the world and restore a backup"
