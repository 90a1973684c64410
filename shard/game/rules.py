"""The rules of a world: its game class and its kinds of entity, found in the game's module."""

from collections.abc import Iterable
from types import ModuleType

from shard.game.agent import Agent, Service
from shard.game.entity import Entity, Player
from shard.game.errors import GameError
from shard.game.game import Game, seal_class
from shard.game.history import all_names
from shard.game.kinds import Kind
from shard.game.mistakes import check_game, overridden_hooks
from shard.settings import WorldSettings


class Rules:
    def __init__(self, game: type[Game], classes: Iterable[type[Agent]]) -> None:
        self.game = game
        check_game(game)
        overridden_hooks(game, Game, ("populate", "admit", "new_player", "terrain"))
        self.kinds = [Kind(cls, number) for number, cls in enumerate(dict.fromkeys(classes))]
        self._by_name: dict[str, Kind] = {}
        for kind in self.kinds:
            for name in all_names(kind.cls):
                if self._by_name.setdefault(name, kind) is not kind:
                    raise GameError(f"two entity classes are named {name}; rename one")
        seal_class(game)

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
        bases = Entity, Player, Service
        return cls(games.pop(), (c for c in classes if issubclass(c, bases) and c not in bases))

    def check(self, settings: WorldSettings) -> None:
        """Raise GameError if the game cannot run with these settings."""
        self.game(settings)
        for kind in self.kinds:
            try:
                if not kind.is_service and kind.cls.first_view is not None:
                    settings.allowed(kind.cls.first_view)
            except ValueError as error:
                raise GameError(f"{kind.name}.first_view: {error}") from None

    def taker_of(self, address: str) -> Kind | None:
        """Some kind that has a handler for messages with this address."""
        return next((kind for kind in self.kinds if address in kind.addressed), None)

    def kind_named(self, name: str) -> Kind:
        if name not in self._by_name:
            raise GameError(
                f"the game's module has no entity class {name}; define or import it, "
                f'or mark the class that takes its place @formerly("{name}")'
            )
        return self._by_name[name]
