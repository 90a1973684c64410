"""The rules of a world: its game class and its kinds of entity, found in the game's module."""

import sys
from collections.abc import Iterable
from types import ModuleType

from shard.game.class_checks import check_entity_class, check_game_class
from shard.game.description import describe
from shard.game.entity import Entity, Player
from shard.game.game import Game, seal_class, terrain_methods
from shard.game.instance import Instance, PlainInstance
from shard.game.stored_object import Service, StoredObject
from shard.game.tasks import tasks_among
from shard.schema.encoding import pack
from shard.schema.errors import GameError
from shard.schema.events import DeclaredEvents
from shard.schema.kinds import BaseClasses, Kind, Kinds
from shard.settings import WorldSettings

_BASES = BaseClasses(Player, Entity, Service)


class Rules:
    def __init__(self, game: type[Game], classes: Iterable[type[StoredObject]]) -> None:
        """Its tasks and events are those that the modules of these classes define or import."""
        self.game = game
        check_game_class(game)
        self.kinds = Kinds()
        for number, cls in enumerate(dict.fromkeys([*classes, PlainInstance])):
            check_entity_class(cls, _BASES.of(cls))
            self.kinds.add(Kind(cls, number, _BASES))
        for kind in self.kinds:
            if issubclass(kind.cls, Instance) and (kind.cls.map or kind.cls is PlainInstance):
                self._add_instance_class(kind)
            elif issubclass(kind.cls, Instance) and not kind.cls.__subclasses__():
                raise GameError(f'{kind.name} is for no map; give it one, as in map = "crypt"')
        parents = (p for cls in (game, *(k.cls for k in self.kinds)) for p in cls.__mro__)
        names = dict.fromkeys(parent.__module__ for parent in parents)
        members = _members_of(sys.modules[name] for name in names if name in sys.modules)
        self.tasks = tasks_among(members)
        self.kinds.events = DeclaredEvents(members)
        self.kinds.task_handlers = {name: task.handler for name, task in self.tasks.items()}
        seal_class(game)
        description = describe(self)
        self.fingerprint: str = description["fingerprint"]
        self.packed_description = pack(description)

    @classmethod
    def from_module(cls, module: ModuleType, game: type[Game] | None = None) -> "Rules":
        """The one Game class and all the entity classes that `module` defines or imports."""
        classes = [member for member in vars(module).values() if isinstance(member, type)]
        games = {c for c in classes if issubclass(c, Game) and c is not Game}
        games -= {base for game in games for base in game.__mro__[1:]}
        games = games if game is None else {game}
        if len(games) != 1:
            found = ", ".join(sorted(game.__name__ for game in games)) or "none"
            raise GameError(
                f"{module.__name__} must define one class that derives from Game; found {found}"
            )
        bases = Player, Entity, Service, Instance
        return cls(games.pop(), (c for c in classes if issubclass(c, bases) and c not in bases))

    def check(self, settings: WorldSettings) -> None:
        """Raise GameError if the game cannot run with these settings."""
        self.game(settings)
        maps = settings.maps
        for name in terrain_methods(self.game).keys() - maps.keys():
            raise GameError(
                f"@terrain_of names the map {name!r}; add [maps.{name}] to the world file"
            )
        for name, kind in self.kinds.instances.items():
            if name and not (name in maps and maps[name].instanced):
                raise GameError(f"{kind.name} needs [maps.{name}] with instanced = true")
        for kind in self.kinds:
            try:
                if not kind.is_service and kind.cls.first_view is not None:
                    settings.allowed(kind.cls.first_view)
            except ValueError as error:
                raise GameError(f"{kind.name}.first_view: {error}") from None

    def _add_instance_class(self, kind: Kind) -> None:
        other = self.kinds.instances.setdefault(kind.cls.map, kind)
        if other is not kind:
            raise GameError(f"{other.name} and {kind.name} are both for the map {kind.cls.map}")
        if kind.tables:
            raise GameError(f"{kind.name} moves between regions, so keep its table in a Service")


def _members_of(modules: Iterable[ModuleType]) -> list[object]:
    """All that is in these modules, and in the modules that they import."""
    members = [member for module in modules for member in vars(module).values()]
    imported = dict.fromkeys(member for member in members if type(member) is ModuleType)
    return members + [member for module in imported for member in vars(module).values()]
