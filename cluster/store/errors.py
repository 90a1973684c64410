"""The ways in which a store fails."""


class StoreError(Exception):
    """The store cannot be used. The message is one line, with the fix."""


class Outage(StoreError):
    """It may pass. What was asked has been done whole or not at all, and can be asked again."""


class LeaseLost(StoreError):
    """Another process has opened the store since, and this one can change nothing more."""

    def __init__(self) -> None:
        super().__init__("another process has taken the store over")


GONE = "the store no longer holds this world; put it back, or stop the world and restore a backup"
