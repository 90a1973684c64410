"""A test world: the production shard, store and session code, on virtual time."""

import itertools
import math
import os
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, Concatenate, ParamSpec, TypeVar

from cluster.api.arguments import json_form
from cluster.api.calls import (
    Submission,
    new_call,
    parse_target,
    receipt_of,
    result_of,
    without_fallback,
)
from cluster.config import find_world
from cluster.config.game import load_rules
from cluster.config.schema import MAX_SHARDS
from cluster.config.source import Source
from cluster.config.warnings import config_warnings
from cluster.config.world import parse_world
from cluster.coordinator.machine import DesiredState
from cluster.errors import UserError
from cluster.simulation import Simulation
from cluster.simulation.pool import SimulatedPool
from cluster.simulation.tasks import Replacement
from cluster.store.databases import entities_in, mail_in
from cluster.testing.client import Client
from shard.dry_run import try_loading
from shard.entities.owned import OwnedEntity
from shard.entities.table_rows import TableRows
from shard.game.api_base import Named, Target, address_of
from shard.game.entity import Entity
from shard.game.game import Game
from shard.game.rules import Rules
from shard.game.stored_object import StoredObject
from shard.game.table_edits import TableEdit
from shard.game.tasks import Task
from shard.machine import region_address
from shard.messages.calls import DELETE_PLAYER
from shard.schema.entity_view import PartialView, read_only_copy, shown_through
from shard.schema.errors import GameError

A = TypeVar("A", bound=StoredObject)
P = ParamSpec("P")
T = TypeVar("T")


class World:
    """Nothing happens in it until it is stepped, and the same seed always plays the same.

    Args:
        game: A world file's path, or a game's module or `Game` class.
        shards: How many regions the map is cut into.
        seed: For the game's randomness and the order in which batches arrive. By default it is
            the world file's.
        config: Tables that replace keys of the world file, as in `{"game": {"wolves": 0}}`.
        raise_errors: Whether an exception in a handler is raised from the step that ran it. It is
            kept in `errors` either way.
        clock: Returns seconds, like `time.perf_counter`. With one, `world.tick_budget` applies.
    """

    _check_invariants = False
    """Worldshard's own tests turn this on. It checks the engine, so a game's tests need not pay."""

    def __init__(
        self,
        game: str | os.PathLike[str] | ModuleType | type[Game],
        *,
        shards: int = 1,
        seed: int | None = None,
        config: Mapping[str, Mapping[str, Any]] | None = None,
        raise_errors: bool = True,
        clock: Callable[[], float] | None = None,
    ) -> None:
        _check_shards(shards)
        try:
            if isinstance(game, ModuleType | type):
                described = parse_world(Source("config", ""), None, Path.cwd(), config)
                rules = _rules_of(game)
                rules.check(described.settings)
            else:
                found = find_world(Path(game))
                described = parse_world(found.source, found.path, found.folder, config)
                for warning in config_warnings(described):
                    warnings.warn(warning, stacklevel=2)
                rules = load_rules(described)
        except UserError as refusal:
            raise GameError(str(refusal)) from refusal.__cause__
        self.errors: list[Exception] = []
        self._raise_errors = raise_errors
        self._raised = 0
        self._calls = itertools.count(1)
        self._has_tokens = bool(described.file.auth.key_sources)
        seed = described.settings.seed if seed is None else seed
        settings = replace(described.settings, seed=seed)
        self._simulation = Simulation(
            settings,
            rules,
            shards=shards,
            seed=seed,
            on_error=self.errors.append,
            check_invariants=self._check_invariants,
            stopwatch=clock,
        )
        self._raise_new_errors()

    @property
    def tick(self) -> int:
        return self._simulation.tick

    @property
    def now(self) -> float:
        """Game time in seconds."""
        return self.tick / self._simulation.settings.tick_rate

    @property
    def regions(self) -> list[int]:
        """The regions' numbers. None is ever reused, so there are gaps after `scale`."""
        return sorted(self._simulation.shards)

    def step(self, ticks: int = 1) -> None:
        for _ in range(ticks):
            self._simulation.step()
            self._raise_new_errors()

    def run(self, seconds: float) -> None:
        self.step(self._ticks(seconds))

    def until(self, condition: Callable[[], T | None], *, seconds: float = 120.0) -> T:
        """Step until `condition` returns something true, and return that."""
        for _ in range(self._ticks(seconds)):
            if found := condition():
                return found
            self.step()
        if found := condition():
            return found
        raise TimeoutError(f"the condition did not hold within {seconds:g} s of game time")

    def join(
        self,
        name: str,
        options: Mapping[str, Any] | None = None,
        *,
        claims: Mapping[str, Any] | None = None,
    ) -> Client:
        """Log in as a guest, or by a token with these claims, and step until the first frame is in.

        A refusal raises as for a real client.
        """
        client = self._simulation.connect(name, options, claims=claims)
        return Client(self._simulation, self.until, client)

    def spawn(self, entity: Entity) -> int:
        """Have the game spawn it, and step until it is on the map, wherever that is."""
        spawned = self._as_game(lambda game: game.spawn(entity))
        self.step(2)
        return spawned

    def send(
        self,
        target: Target,
        handler: Callable[Concatenate[Any, P], object],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> None:
        """Have the game send a message, and step for as long as that takes to arrive."""
        self._as_game(lambda game: game.send(target, handler, *args, **kwargs))
        self.step(2)

    def call(
        self,
        target: int | str | Named,
        handler: str | Callable[..., Any],
        arguments: Mapping[str, Any] | None = None,
        *,
        key: str | None = None,
        guest: bool | None = None,
    ) -> Any:
        """Run an `@external` handler as `Api.call` does, and step until that is over.

        Return its result as JSON has it, or raise `ApiError`.
        """
        key = f"call {next(self._calls)} of the test world" if key is None else key
        address = target if isinstance(target, Named) else parse_target(target, guest)
        address = without_fallback(address, self._has_tokens)
        name = handler if isinstance(handler, str) else handler.__name__
        plain = json_form(arguments or {}, "the arguments")
        submission = Submission(new_call(address, name, plain, key, math.inf))

        def outcome() -> bytes | None:
            receipt = self._simulation.receipt(key)
            if (call := submission.to_send(receipt)) is None:
                return receipt.outcome
            self._simulation.submit(call, self.regions[self.tick % len(self.regions)])
            return None

        return result_of(receipt_of(key, self.until(outcome)))

    def delete_player(self, name: str, *, guest: bool | None = None) -> None:
        """Destroy a player and its account, as the API does."""
        self.call(Named("", name, guest), DELETE_PLAYER)

    def replace_task(
        self, task: Task[Any], function: Callable[..., Any] | None = None, *, seconds: float = 0.0
    ) -> None:
        """From now on, run `function` in place of a task, with the same arguments.

        A try has its effect at once, and takes `seconds` of game time to return. If that is longer
        than the task's timeout, the try times out.
        """
        if not isinstance(task, Task):
            raise TypeError(f"{task!r} is not marked @task")
        replacement = Replacement(function or task.function, lambda: seconds)
        self._simulation.tasks.replacements[task.__name__] = replacement

    def all(self, kind: type[A]) -> list[A]:
        """The entities or services of a class, by id, as they are now and with every property.

        They are read-only copies. Players who are logged out are left out.
        """
        found = (r for _, r in self._simulation.entities() if issubclass(r.kind.cls, kind))
        return [self._copy(owned) for owned in sorted(found, key=lambda r: r.id)]

    def get(self, kind: type[A], entity: int | Named) -> A:
        """Like `all`, but only the one with this id or name. Raise KeyError if there is none."""
        wanted = self._id_of(entity) if isinstance(entity, Named) else entity
        for _, owned in self._simulation.entities():
            if owned.id == wanted and issubclass(owned.kind.cls, kind):
                copy: A = self._copy(owned)
                return copy
        raise KeyError(f"there is no {kind.__name__} {entity}")

    def region_of(self, entity: int) -> int:
        """The number of the region that owns an entity."""
        for region, owned in self._simulation.entities():
            if owned.id == entity:
                return region
        raise KeyError(f"there is no entity {entity}")

    def crash(self, region: int) -> None:
        """Kill a region's process and start another, which loads what the store holds."""
        if region not in self.regions:
            raise ValueError(f"there is no region {region!r}; the regions are {self.regions}")
        self._simulation.start(region_address(region))
        self.until(lambda: self._simulation.shards[region].running)
        self._load_tables()

    def upgrade(self, game: ModuleType | type[Game]) -> None:
        """Save the world and go on with other code, as `down` and `up` do. Clients stay.

        If what is stored does not fit the code, raise `GameError` and go on with the old.
        """
        rules, simulation = _rules_of(game), self._simulation
        rules.check(simulation.settings)
        self._try_loading(rules)
        simulation.stop_regions()
        try:
            self._try_loading(rules)  # the last tick has stored more
            simulation.set_rules(rules)
            simulation.start_workers()
        finally:
            for region in self.regions:
                simulation.start(region_address(region))
            self.until(lambda: all(shard.running for shard in simulation.shards.values()))
            self._load_tables()

    def scale(self, shards: int) -> None:
        """Split or retire regions, and step until the world runs on this many."""
        _check_shards(shards)
        pool = SimulatedPool(self._simulation, DesiredState(balance=False))
        pool.set_goal(shards=shards)
        self.until(lambda: pool.coordinator.work_left is None)
        pool.close()
        self._load_tables()

    def _try_loading(self, rules: Rules) -> None:
        rows = self._simulation.store.rows
        try_loading(
            entities_in(rows),
            mail_in(rows),
            rules,
            rows("table_rows"),
            self._simulation.settings.maps,
        )

    def _load_tables(self) -> None:
        self.until(lambda: not any(self._is_loading(e) for _, e in self._simulation.entities()))

    def _is_loading(self, owned: OwnedEntity) -> bool:
        """Whether it is a service whose tables have rows that no region has in memory yet."""
        regions = (shard.region for shard in self._simulation.shards.values() if shard.region)
        return bool(owned.table_ids) and all(r.entities.get(owned.id) is not owned for r in regions)

    def _copy_tables(self, owned: OwnedEntity) -> Callable[[str], TableEdit]:
        copies = {}
        if not self._is_loading(owned):
            for name, table_type in owned.kind.tables.items():
                rows = owned.tables[name].copy() if owned.tables else TableRows(table_type)
                copies[name] = TableEdit(rows, read_only_copy)

        def table(name: str) -> TableEdit:
            if name not in copies:
                raise RuntimeError(f"{owned.kind.name}.{name} was still loading; step the world")
            return copies[name]

        return table

    def _id_of(self, named: Named) -> int | None:
        store = self._simulation.store
        return (store.service_named if named.kind else store.player_named)(address_of(named))

    def _as_game(self, code: Callable[[Game], T]) -> T:
        results: list[T] = []
        region, known = next(iter(self._simulation.shards.values())).region, len(self.errors)
        assert region is not None
        region.game_calls.append(lambda game: results.append(code(game)))
        self.until(lambda: not region.game_calls)
        if not results:
            raise self.errors[known]
        return results[0]

    def _copy(self, owned: OwnedEntity) -> Any:
        props, leg = owned.kind.copies(owned.props), owned.leg.as_of(self.now)
        latest = SimpleNamespace(
            view=owned.view,
            camera=owned.camera,
            groups=owned.groups,
            channels=owned.channels,
        )
        known: dict[str, Any] = {"latest": latest, "course": owned.course, "destroyed": False}
        regions = (shard.region for shard in self._simulation.shards.values() if shard.region)
        known["watched"] = any(
            region.queries.watched(owned)
            for region in regions
            if region.entities.get(owned.id) is owned
        )
        known |= {"place": (*leg.at(self.now), leg.z), "velocity": (leg.vx, leg.vy)}
        known["facing"] = leg.facing
        known |= {"now": self.now, "game": self._simulation.game, "connected": owned.connected}
        known["zone"] = owned.zone
        known["table"] = self._copy_tables(owned)
        return shown_through(PartialView(owned.id, owned.kind, known, props))

    def _ticks(self, seconds: float) -> int:
        return math.ceil(seconds * self._simulation.settings.tick_rate - 1e-9)

    def _raise_new_errors(self) -> None:
        new, self._raised = self.errors[self._raised :], len(self.errors)
        if new and self._raise_errors:
            raise new[0]


def _check_shards(shards: int) -> None:
    if not (type(shards) is int and 1 <= shards <= MAX_SHARDS):
        raise ValueError(f"a world has 1 to {MAX_SHARDS} shards, not {shards!r}")


def _rules_of(game: ModuleType | type[Game]) -> Rules:
    if isinstance(game, ModuleType):
        return Rules.from_module(game)
    return Rules.from_module(sys.modules[game.__module__], game)
