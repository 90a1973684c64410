"""The kinds of value that the world file's keys take."""

import unicodedata
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

LAST_PORT = 65535


class Conflict(ValueError):
    """A key whose value does not fit another key's. It is named from the table that raises this."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _one_line(value: str) -> str:
    if not value.strip():
        raise ValueError("must not be empty; give it a value or remove the line")
    if any(unicodedata.category(character) == "Cc" for character in value):
        raise ValueError("must not hold control characters; write paths with / instead of \\")
    return value.strip()


def one_of(choices: tuple[str, ...]) -> AfterValidator:
    def choose(value: str) -> str:
        choice = fold(value)
        if choice not in choices:
            raise ValueError("must be " + " or ".join(f'"{known}"' for known in choices))
        return choice

    return AfterValidator(choose)


def fold(name: str) -> str:
    """Normalize the spelling of a key or a choice."""
    return name.strip().lower().replace("-", "_").replace(" ", "_")


Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_boolean)]
Whole = Annotated[int, BeforeValidator(_not_boolean)]
Text = Annotated[str, AfterValidator(_one_line)]


class ConfigTable(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
