"""Tries a game's code against a world before any region has to run it."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from random import Random

import msgspec

from shard.entities.course import Pursuit
from shard.entities.owned import OwnedEntity
from shard.entities.table_upgrades import upgrade_tables
from shard.game.code import GameCode
from shard.game.game import checked_terrain, terrains_of
from shard.game.pending import Asker, Continuation, Waiting, split_reply, unpack_continuation
from shard.game.rules import Rules
from shard.game.transaction import GameTransaction
from shard.game.walker import relocation_of
from shard.maps import Maps
from shard.messages.storage import NOBODY, Commit, Mail, Opened, Purpose, Record
from shard.messages.tables import StoredRow
from shard.region import Region
from shard.region_map import RegionMap
from shard.runtime.handler_runner import populate
from shard.runtime.instances import is_off_the_maps
from shard.schema.errors import GameError
from shard.schema.kinds import Kind
from shard.schema.migrations import migrate_reply, migration_of
from shard.schema.read_only import running
from shard.schema.stored_calls import arguments_for, reply_for
from shard.schema.tables import TableType
from shard.settings import WorldSettings
from shard.stats import ShardStats
from shard.terrain import Terrain


def try_populating(settings: WorldSettings, rules: Rules) -> None:
    """Run `populate` to no effect. Whatever it raises escapes."""
    game = rules.game(settings)
    for each in settings.maps.values():
        checked_terrain(game, each, 0)
    whole_map = RegionMap.even(*settings.maps.plane_size, 1)
    opened = Opened(b"", 0, 0.0, 0, whole_map, [], (1, 1 << 20), populate=True)
    context = Region(0, settings, game, rules.kinds, ShardStats(), opened).context
    context.limits_spawns = False
    transaction = GameTransaction(context, game, 0.0, Random(0), NOBODY, [], [])
    game._current_transaction = running.transaction = transaction
    try:
        populate(game)
    finally:
        running.transaction = None


def first_terrains(settings: WorldSettings, rules: Rules) -> list[Terrain | None]:
    """Each map's of layer 0, as a region would get it. A game may make one only when asked."""
    terrain = terrains_of(rules.game(settings), settings.maps, nullcontext)
    return [terrain(name, 0) for name in settings.maps]


def try_loading(
    records: Iterable[Record],
    inboxes: Iterable[Mail],
    rules: Rules,
    table_rows: Iterable[StoredRow] = (),
    maps: Maps | None = None,
) -> list[str]:
    """Raise GameError for the first stored entity, row or message that the game cannot take.

    Return remarks on what does not stop the world from running, but should be known.
    """
    remarks: set[str] = set()
    kinds: dict[int, Kind] = {}
    tables: dict[int, tuple[int, TableType]] = {}
    for record in records:
        try:
            owned = OwnedEntity.from_record(record, rules.kinds)
            _try_methods(owned)
            if maps is not None and not owned.kind.is_service and is_off_the_maps(owned, maps):
                remarks.add(_try_relocating(owned, maps))
            upgrade_tables(owned)
        except (GameError, ValueError, struct.error, msgspec.DecodeError) as error:
            raise GameError(f"stored entity {record.id} cannot be loaded: {error}") from None
        kind = kinds[record.id] = owned.kind
        undeclared = owned.props.keys() - kind.checks.keys() - {"name" * kind.is_service}
        for name, table in (owned.table_ids or {}).items():
            if name in kind.tables:
                tables[table] = record.id, kind.tables[name]
            else:
                undeclared.add(name)
        remarks.update(
            f"{kind.name}.{name} is stored and no longer declared. "
            "If it was renamed, use formerly=."
            for name in undeclared
        )
    for table, key, version, row in table_rows if tables else ():
        if table in tables:
            entity, table_type = tables[table]
            try:
                table_type.restored(key, version, row)
            except GameError as error:
                raise GameError(f"stored entity {entity} cannot be loaded: {error}") from None
    for mail in inboxes:
        try:
            remarks.update(_try_mail(mail, kinds, rules))
        except (GameError, TypeError, ValueError) as error:
            what = "task of" if mail.purpose == Purpose.TASK else "message to"
            entity = mail.target or mail.sender
            raise GameError(f"a stored {what} entity {entity} fails: {error}") from None
    return sorted(remarks)


def try_commit(commit: Commit, region: Region, code: GameCode) -> None:
    """Raise GameError if `code` could not take all that a commit of the running code stores."""
    records = {record.id: record for record in commit.records if record.state}
    involved = {changes.service for changes in commit.tables.values()}
    involved.update(entity for mail in commit.sent for entity in (mail.sender, mail.target))
    for entity in involved - records.keys():
        if owned := region.entities.get(entity):
            records[entity] = owned.to_record(None)
    first_states = *commit.services.values(), *(state for _, state in commit.instances.values())
    unborn = [Record(NOBODY, None, 0, 0, b"", state) for state in first_states if state]
    rows = [
        (table, key, changes.version, row)
        for table, changes in commit.tables.items()
        for key, row in changes.rows.items()
        if row is not None
    ]
    with code.imported():
        try_loading(unborn, (), code.rules)
        try_loading(records.values(), commit.sent, code.rules, rows, code.settings.maps)


def _try_relocating(owned: OwnedEntity, maps: Maps) -> str:
    name, kind = owned.zone.map, owned.kind.name
    problem = "has shrunk" if maps.has(owned.zone) else "is no longer in the world file"
    if name in maps and not maps.has(owned.zone):
        problem = f"{'was not' if maps[name].instanced else 'was'} instanced"
    if relocation_of(owned.kind.cls) is None:
        raise GameError(
            f"it is on the map {name}, which {problem}; give {kind} a method marked @relocation "
            "that teleports or destroys it"
        )
    return f"The map {name} {problem}, so some of {kind} will be relocated."


def _try_methods(owned: OwnedEntity) -> None:
    kind = owned.kind
    for timer in owned.timers:
        arguments_for(kind, kind.method(timer.method), timer.arguments)
    for trap in owned.traps:
        for name in filter(None, (trap.enter, trap.leave)):
            kind.hook_classes(kind.function(name))
    if isinstance(owned.course, Pursuit) and owned.course.no_way:
        kind.function(owned.course.no_way)


def _try_mail(mail: Mail, kinds: dict[int, Kind], rules: Rules) -> Iterator[str]:
    """Yield remarks."""
    if mail.purpose in (Purpose.MESSAGE, Purpose.REQUEST) and not mail.returned:
        yield from _try_message(mail, kinds.get(mail.target), rules)
    if mail.purpose == Purpose.TASK:
        _try_task(mail, rules)
    if mail.purpose in (Purpose.REQUEST, Purpose.TASK, Purpose.REPLY):
        asks = (mail.purpose != Purpose.REPLY) != mail.returned
        asker = mail.sender if asks else mail.target
        reply = None
        if mail.purpose == Purpose.REPLY and not mail.returned:
            error, value = split_reply(mail)
            reply = value if error is None else None
        waiting: Waiting = Asker(asker, unpack_continuation(mail.continuation))
        while isinstance(waiting, Asker):
            if waiting.entity in kinds:
                yield from _try_continuation(kinds[waiting.entity], waiting.continuation, reply)
            if waiting.continuation.then is not None:
                reply = None  # the askers further up the chain get what that method returns
            waiting = waiting.continuation.waiting


def _try_task(mail: Mail, rules: Rules) -> None:
    if mail.handler not in rules.tasks:
        raise GameError(
            f"there is no task {mail.handler}; mark the one that takes its place "
            f'@formerly("{mail.handler}")'
        )
    arguments_for(None, rules.tasks[mail.handler].handler, mail.arguments)


def _try_message(mail: Mail, target: Kind | None, rules: Rules) -> Iterator[str]:
    if target and mail.handler in target.addressed:
        arguments_for(target, target.addressed[mail.handler], mail.arguments)
        return
    name = target.name if target else "its target"
    advice = (
        f"give {name} a @message that takes its place, even one that does nothing, "
        f'and mark that @formerly("{mail.handler}")'
    )
    if (taker := rules.kinds.with_handler(mail.handler)) is None:
        raise GameError(f"there is no {mail.handler}; {advice}")
    if target is None:  # it is another region's, or is addressed by name
        arguments_for(taker, taker.addressed[mail.handler], mail.arguments)
    yield f"A waiting {mail.handler} will go back to its sender. To deliver it, {advice}."


def _try_continuation(kind: Kind, continuation: Continuation, reply: bytes | None) -> Iterator[str]:
    for callback in filter(None, (continuation.then, continuation.otherwise)):
        arguments_for(kind, kind.method(callback.method).after_first, callback.arguments)
    if continuation.then is None or reply is None:
        return
    handler = kind.method(continuation.then.method)
    try:
        reply_for(kind, handler, reply)
    except ValueError as error:
        # A reply that never did fit is an old mistake, which must not keep the world from starting.
        changed = continuation.then.reply_type not in (0, handler.first_type)
        if changed or migration_of(kind.cls, handler.method, migrate_reply):
            raise
        yield f"A waiting reply will fail: {error}."
