"""Reads the secret or the public keys that `[auth]` names, and builds the login policy."""

import asyncio
import os
import secrets
from contextlib import suppress
from functools import partial
from pathlib import Path

from cluster.config.world import WorldConfig
from cluster.errors import UserError
from cluster.operating_system.files import atomic_file
from gateway.server.key_sources import read_file, read_source
from gateway.server.refreshing_verifier import load_keys
from gateway.sessions.admission import Policy
from gateway.sessions.public_keys import KeysError, PublicKey, parse_keys
from gateway.sessions.tokens import MIN_SECRET_BYTES, TokenRules


def check_access(world: WorldConfig) -> None:
    """Raise `UserError` for a key that cannot be used, or a public world without logins."""
    auth, gateway = world.file.auth, world.file.gateway
    if auth.key_sources:
        token_rules(world)
    elif not gateway.local and not auth.guests:
        raise world.source.error(
            ("gateway", "host" if gateway.public_url is None else "public_url"),
            "other machines can reach this world, and it has no logins; under [auth], set "
            "jwks_url, public_key_file, secret_env or secret_file, or let anyone in with "
            "guests = true",
        )


def key_warnings(world: WorldConfig) -> list[str]:
    """Read the public keys once, and tell of any that are skipped, or of a URL that gives none.

    That is no error, because a world must be able to start while its provider is down.
    """
    auth = world.file.auth
    key = "jwks_url" if auth.jwks_url else "public_key_file"
    path = auth.public_key_file and world.resolve(auth.public_key_file)
    if not (source := auth.jwks_url or (path and os.path.isfile(path) and path)):
        return []
    skipped: list[str] = []
    try:
        if asyncio.run(load_keys(partial(read_source, source), skipped)):
            return [f"Warning: in auth.{key}, {remark}" for remark in skipped]
        problem = "it lists no signing key"
    except KeysError as error:
        problem = str(error)
    if auth.jwks_url is None:
        return []  # `check_access` refuses such a file
    return [f"Warning: no token can log in until auth.jwks_url gives a key: {problem}"]


def load_policy(world: WorldConfig) -> Policy:
    check_access(world)
    rate = world.file.gateway.messages_per_second
    return Policy(world.file.auth.guests, token_rules(world), rate)


def token_rules(world: WorldConfig) -> TokenRules:
    """A world that names no key gets a secret of its own, which is created on first use."""
    auth = world.file.auth
    rules = partial(
        TokenRules,
        issuer=auth.issuer,
        audience=auth.audience,
        audience_claim=auth.audience_claim,
        admin_scope=auth.admin_scope,
        admin_claim=auth.admin_claim,
    )
    if auth.jwks_url is not None:
        return rules(key_source=auth.jwks_url, refresh_seconds=auth.jwks_refresh)
    if auth.public_key_file is not None:
        # Symbolic links are not resolved, since a rotation may point them at new files.
        path = world.folder / os.path.expanduser(auth.public_key_file.replace("\\", "/"))
        keys = _public_keys(world, path)
        return rules(public_keys=keys, key_source=path if path.is_file() else None)
    if auth.secret_env is not None:
        key, secret = "secret_env", os.fsencode(os.environ.get(auth.secret_env, ""))
        if not secret:
            # The value is not shown, since it may be the secret itself.
            raise world.source.error(
                ("auth", key),
                "auth.secret_env must name an environment variable that holds the secret, "
                "and no such variable is set",
            )
    elif auth.secret_file is not None:
        key = "secret_file"
        secret = _read(world, key, world.resolve(auth.secret_file))
    else:
        return rules(_own_secret(world.state_file("key")))
    secret = secret.removeprefix(b"\xef\xbb\xbf").strip()
    if b"-----BEGIN" in secret or secret.startswith(b"ssh-"):
        problem = "is a key, not a shared secret; name a public key with auth.public_key_file"
    elif len(secret) < MIN_SECRET_BYTES:
        problem = f"is under {MIN_SECRET_BYTES} bytes; make one with `openssl rand -hex 32`"
    else:
        return rules(secret)
    raise world.source.error(("auth", key), f"the secret of auth.{key} {problem}")


def _public_keys(world: WorldConfig, path: Path) -> tuple[PublicKey, ...]:
    try:
        if keys := parse_keys(_read(world, "public_key_file", path)):
            return keys
        problem = "it lists no signing key"
    except KeysError as error:
        problem = str(error)
    raise world.source.error(
        ("auth", "public_key_file"), f"{path} holds no usable public key: {problem}"
    )


def _read(world: WorldConfig, key: str, path: Path) -> bytes:
    try:
        return read_file(path)
    except OSError as error:
        raise world.source.error(
            ("auth", key),
            f"cannot read the file of auth.{key}: {error.strerror}; "
            "a path starts from the world file's folder",
        ) from None


def _own_secret(path: Path) -> bytes:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError), atomic_file(path, overwrite=False) as temporary:
            temporary.write_text(secrets.token_hex(MIN_SECRET_BYTES), "ascii")  # another may win
    if len(secret := path.read_bytes().strip()) < MIN_SECRET_BYTES:
        raise UserError(f"{path} is damaged; delete it, which voids the tokens made with it")
    return secret
