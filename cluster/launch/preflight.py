"""The checks that `check` and `up` make before any process is started."""

import secrets

from cluster.config import WorldConfig
from cluster.config.ports import check_ports
from cluster.errors import UserError
from cluster.logs import rotate
from cluster.operating_system.processes import ProcessId
from cluster.run.files import Lock, Run, RunFiles


def check_world(world: WorldConfig, *, at_primary: bool = False) -> list[str]:
    """Try the keys, the game and the store, and change nothing. Return any remarks."""
    from cluster.config.auth_keys import check_access
    from cluster.config.game import dry_run, load_rules
    from cluster.config.gateway_options import check_certificate
    from cluster.store import PostgresUrl, StoreError, stored_entities, stored_mail

    check_access(world)
    check_certificate(world)
    rules = load_rules(world)
    try:
        warnings: list[str] = []
        store = world.store
        if at_primary and isinstance(store, PostgresUrl):
            store = store.at_primary()
        place = store, world.settings, warnings.append
        remarks = dry_run(world, rules, stored_entities(*place), stored_mail(*place))
        return warnings[:1] + remarks
    except StoreError as error:
        raise UserError(str(error)) from None


def claim(world: WorldConfig, private: bool = True) -> Lock:
    """Take the world's lock and check all that can be checked before a process is started."""
    files = RunFiles(world)
    lock = files.acquire(patience=0.5)
    if lock is None:
        if run := files.read():
            files.check_same_world(run)
        where = f" on the Ray cluster at {run.address}" if run and run.address else ""
        raise UserError(
            f"world {world.name!r} is already running{where}; "
            f"see it with {world.command('status')} or stop it with {world.command('down')}"
        )
    earlier = files.read()
    try:
        files.clear()
        path = None if world.path is None else str(world.path)
        # Until there is a supervisor, it is this process that `down` must stop.
        me = ProcessId.own()
        files.write(Run(secrets.token_hex(8), world.name, path, world.file.metrics.port, me))
        if private:
            check_ports(world)
        check_world(world, at_primary=True)
        _check_not_held(world)
        rotate(files.log, above=0)
    except BaseException:
        with lock:
            files.clear()
            if earlier is not None and earlier.address is not None:
                files.write(earlier)  # that world may still run, with a store that is no file
        raise
    return lock


def _check_not_held(world: WorldConfig) -> None:
    from cluster.store import StoreError, await_release

    try:
        await_release(world.store, world.settings)
    except StoreError as error:
        raise UserError(str(error)) from None
