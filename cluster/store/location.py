"""Where a store is: a file, or a URL whose password is never shown."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

_HOST = r"(?:\[[^\]@/]*\]|[^@/?:,\[\]]*)(?::\d{1,5})?"
_URL = re.compile(
    r"(?P<scheme>postgres(?:ql)?://)(?:(?P<user>[^:@/]*)(?::[^@/]*)?@)?"
    rf"(?P<place>{_HOST}(?:,{_HOST})*(?:/[^@?]*)?)(?:\?(?P<options>[^@]*))?"
)
_SHOWN_OPTIONS = ("host=", "port=", "dbname=", "service=")


@dataclass(frozen=True, repr=False)
class PostgresUrl:
    with_password: str

    def __post_init__(self) -> None:
        # libpq would take a part of such a password for a host or a port, and quote it in errors.
        if not _URL.fullmatch(self.with_password):
            raise ValueError(
                'must be a file, as in "state/world.db", or a URL, as in '
                '"postgresql://user@host:5432/database", with %40 for @ and %2F for / in a password'
            )

    def at_primary(self) -> "PostgresUrl":
        """This URL, forced to the primary. Of two values for an option, libpq takes the last."""
        url = self.with_password.rstrip("?&")
        mark = "&" if "?" in url.rpartition("@")[2] else "?"
        return PostgresUrl(f"{url}{mark}target_session_attrs=read-write")

    def __repr__(self) -> str:
        parts = _URL.fullmatch(self.with_password)
        assert parts is not None
        user = f"{parts['user']}@" if parts["user"] else ""
        options = [o for o in (parts["options"] or "").split("&") if o.startswith(_SHOWN_OPTIONS)]
        return f"{parts['scheme']}{user}{parts['place']}{'?' * bool(options)}{'&'.join(options)}"


Location = Path | PostgresUrl | str
"""A string is parsed like the key `cluster.store`."""


def parse_location(location: Location) -> Path | PostgresUrl:
    """Raise ValueError for a malformed URL. The error does not quote it."""
    if not isinstance(location, str):
        return location
    if re.search(r"://|^postgres(ql)?:|^:memory:$|password\s*=", location, re.IGNORECASE):
        return PostgresUrl(location)
    return Path(location)


def plain_name(world: str) -> str:
    """A form of a world's name that is safe in the name of a file or a schema."""
    plain = re.sub(r"[^a-z0-9_]+", "_", world.lower())[:40]
    return plain if plain == world else f"{plain}_{hashlib.sha256(world.encode()).hexdigest()[:8]}"
