"""Reads the secret or the public keys that `[auth]` names, and builds the login policy."""

import os
import re
import secrets
from contextlib import suppress
from pathlib import Path

from cluster.config.world import WorldConfig
from cluster.errors import UserError
from cluster.operating_system.files import atomic_file
from gateway.sessions.admission import Policy
from gateway.sessions.tokens import MIN_SECRET_BYTES, TokenRules, Verifier

_PUBLIC_KEY = re.compile(rb"-----BEGIN ((?:RSA )?PUBLIC KEY)-----.+?-----END \1-----", re.DOTALL)


def check_access(world: WorldConfig) -> None:
    """Raise `UserError` for a key that cannot be used, or a public world without logins."""
    auth, gateway = world.file.auth, world.file.gateway
    if auth.key_sources:
        token_rules(world)
    elif not gateway.local and not auth.guests:
        raise world.source.error(
            ("gateway", "host" if gateway.public_url is None else "public_url"),
            "other machines can reach this world, and it has no logins; under [auth], set "
            "secret_env, secret_file or public_key_file, or let anyone in with guests = true",
        )


def load_policy(world: WorldConfig) -> Policy:
    check_access(world)
    rate = world.file.gateway.messages_per_second
    return Policy(world.file.auth.guests, token_rules(world), rate)


def token_rules(world: WorldConfig) -> TokenRules:
    """A world that names no key gets a secret of its own, which is created on first use."""
    auth = world.file.auth
    if auth.public_key_file is not None:
        keys = _public_keys(world, world.resolve(auth.public_key_file))
        return TokenRules(b"", keys, auth.issuer, auth.audience)
    if auth.secret_env is not None:
        key, secret = "secret_env", os.environb.get(os.fsencode(auth.secret_env), b"")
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
        return TokenRules(_own_secret(world.state_file("key")))
    secret = secret.removeprefix(b"\xef\xbb\xbf").strip()
    if b"-----BEGIN" in secret or secret.startswith(b"ssh-"):
        problem = "is a key, not a shared secret; name a public key with auth.public_key_file"
    elif len(secret) < MIN_SECRET_BYTES:
        problem = f"is under {MIN_SECRET_BYTES} bytes; make one with `openssl rand -hex 32`"
    else:
        return TokenRules(secret, (), auth.issuer, auth.audience)
    raise world.source.error(("auth", key), f"the secret of auth.{key} {problem}")


def _public_keys(world: WorldConfig, path: Path) -> tuple[bytes, ...]:
    keys = tuple(m[0] for m in _PUBLIC_KEY.finditer(_read(world, "public_key_file", path)))
    try:
        if not keys:
            raise ValueError("it must be PEM, starting with -----BEGIN PUBLIC KEY-----")
        Verifier(TokenRules(public_keys=keys))
    except ValueError as error:
        reason = str(error) if str(error).startswith("it must") else "it is damaged"
        raise world.source.error(
            ("auth", "public_key_file"), f"{path} holds no usable public key: {reason}"
        ) from None
    return keys


def _read(world: WorldConfig, key: str, path: Path) -> bytes:
    try:
        return path.read_bytes()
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
            temporary.write_text(secrets.token_hex(MIN_SECRET_BYTES))  # another command may win
    if len(secret := path.read_bytes().strip()) < MIN_SECRET_BYTES:
        raise UserError(f"{path} is damaged; delete it, which voids the tokens made with it")
    return secret
