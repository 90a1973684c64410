from shard.dry_run import try_populating
from shard.game.rules import Rules
from shard.settings import WorldSettings
from worldshard import Game


def test_a_terrain_that_the_game_object_keeps_is_made_once():
    made = []

    class Caves(Game):
        def __init__(self, settings):
            super().__init__(settings)
            self._maps = {}

        def terrain(self, layer):
            if layer not in self._maps:
                made.append(layer)
            return self._maps.setdefault(layer, None)

        def populate(self):
            self.terrain(0)

    try_populating(WorldSettings(), Rules(Caves, []))

    assert made == [0]
