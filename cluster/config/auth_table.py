"""The `[auth]` table: who may log in. It names where secrets are, and never holds one."""

from typing import Self

from pydantic import model_validator

from cluster.config.fields import ConfigTable, Conflict, Text

KEY_SOURCES = ("secret_env", "secret_file", "public_key_file")


class AuthTable(ConfigTable):
    guests: bool | None = None
    secret_env: Text | None = None
    secret_file: Text | None = None
    public_key_file: Text | None = None
    issuer: Text | None = None
    audience: Text | None = None

    @property
    def key_sources(self) -> list[str]:
        return [key for key in KEY_SOURCES if getattr(self, key) is not None]

    @model_validator(mode="after")
    def _has_one_key(self) -> Self:
        if len(sources := self.key_sources) > 1:
            raise Conflict(("auth", sources[1]), f"is given beside auth.{sources[0]}; keep one")
        for key in ("issuer", "audience"):
            if getattr(self, key) is not None and not sources:
                raise Conflict(
                    ("auth", key), f"needs a key too; set one of {', '.join(KEY_SOURCES)}"
                )
        return self
