"""Tries a game's code against a world before any region has to run it."""

import struct
from collections.abc import Iterable, Iterator

import msgspec

from shard.entities.course import Pursuit
from shard.entities.journal import Journal
from shard.entities.population import Population
from shard.entities.resident import Resident
from shard.game import GameError, Rules
from shard.game.game import checked_terrain
from shard.game.handlers import classes_noticed
from shard.game.history import migrate_reply, migration_of
from shard.game.kinds import Kind
from shard.game.pending import Asker, Continuation, split_reply, unpack_continuation
from shard.game.waiting import arguments_for, reply_for
from shard.messages.storage import Mail, Purpose, Record
from shard.play.handler_runner import HandlerRunner
from shard.region_map import RegionMap
from shard.settings import WorldSettings
from shard.stats import ShardStats
from shard.terrain import Terrain


def try_populating(settings: WorldSettings, rules: Rules) -> None:
    """Run `populate` to no effect. Whatever it raises escapes."""
    population = _empty_world(settings, rules)
    checked_terrain(population.game, 0)
    HandlerRunner(population, ShardStats()).try_populate()


def first_terrain(settings: WorldSettings, rules: Rules) -> Terrain | None:
    """That of layer 0, as a region would get it. A game may make it only when it is asked."""
    return _empty_world(settings, rules).terrain(0)


def _empty_world(settings: WorldSettings, rules: Rules) -> Population:
    whole_map = RegionMap.even(settings.width, settings.height, 1)
    return Population(0, settings, rules, whole_map, Journal(0, 0, (1, 1 << 20)))


def try_loading(records: Iterable[Record], mail: Iterable[Mail], rules: Rules) -> list[str]:
    """Raise GameError for the first stored entity or message that the game cannot take.

    Return remarks on what does not stop the world from running, but should be known.
    """
    remarks: set[str] = set()
    kinds: dict[int, Kind] = {}
    for record in records:
        try:
            resident = Resident.from_record(record, rules)
            _try_methods(resident)
        except (GameError, ValueError, struct.error, msgspec.DecodeError) as error:
            raise GameError(f"stored entity {record.id} cannot be loaded: {error}") from None
        kind = kinds[record.id] = resident.kind
        undeclared = resident.props.keys() - kind.checks.keys() - {"name" * kind.is_service}
        remarks.update(
            f"{kind.name}.{name} is stored and no longer declared. "
            "If it was renamed, use formerly=."
            for name in undeclared
        )
    for letter in mail:
        try:
            remarks.update(_try_mail(letter, kinds, rules))
        except (GameError, TypeError, ValueError) as error:
            raise GameError(f"a stored message to entity {letter.target} fails: {error}") from None
    return sorted(remarks)


def _try_methods(resident: Resident) -> None:
    kind = resident.kind
    for timer in resident.timers:
        arguments_for(kind, kind.method(timer.method), timer.arguments)
    for trap in resident.traps:
        for name in filter(None, (trap.enter, trap.leave)):
            classes_noticed(kind.function(name))
    if isinstance(resident.course, Pursuit) and resident.course.no_way:
        kind.function(resident.course.no_way)


def _try_mail(letter: Mail, kinds: dict[int, Kind], rules: Rules) -> Iterator[str]:
    """Yield remarks."""
    if letter.purpose in (Purpose.MESSAGE, Purpose.REQUEST) and not letter.returned:
        yield from _try_message(letter, kinds.get(letter.target), rules)
    if letter.purpose in (Purpose.REQUEST, Purpose.REPLY):
        asks = (letter.purpose == Purpose.REQUEST) != letter.returned
        asker = letter.sender if asks else letter.target
        reply = None
        if letter.purpose == Purpose.REPLY and not letter.returned:
            error, value = split_reply(letter)
            reply = value if error is None else None
        for entity, continuation in _askers(asker, unpack_continuation(letter.continuation)):
            if entity in kinds:
                yield from _try_continuation(kinds[entity], continuation, reply)
            if continuation.then is not None:
                reply = None  # those further up get what that returns


def _try_message(letter: Mail, target: Kind | None, rules: Rules) -> Iterator[str]:
    if target and letter.handler in target.addressed:
        arguments_for(target, target.addressed[letter.handler], letter.arguments)
        return
    name = target.name if target else "its target"
    advice = (
        f"give {name} a @message that takes its place, even one that does nothing, "
        f'and mark that @formerly("{letter.handler}")'
    )
    if rules.taker_of(letter.handler) is None:
        raise GameError(f"there is no {letter.handler}; {advice}")
    yield f"A waiting {letter.handler} will go back to its sender. To deliver it, {advice}."


def _askers(asker: int, continuation: Continuation) -> Iterator[tuple[int, Continuation]]:
    yield asker, continuation
    if isinstance(continuation.waiting, Asker):
        yield from _askers(continuation.waiting.entity, continuation.waiting.continuation)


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
