"""Between a gateway and a region, on behalf of the gateway's inspectors."""

from shard.machine import Message


class AskSurveys(Message):
    """Send surveys for the next few seconds."""


class Surveyed(Message):
    survey: bytes
    """Ready to be sent to an inspector."""
