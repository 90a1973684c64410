"""The demo, with a metric of its own."""

from prometheus_client import Counter

from shard.builtin_games.demo import Demo, Traveller, Wanderer  # noqa: F401
from worldshard import command

CHEERS = Counter("game_cheers_total", "Cheers by players.")


class Fan(Traveller):
    @command
    def cheer(self, stumble: bool = False):
        CHEERS.inc()
        self.gold += 1
        print("hurrah")
        if stumble:
            raise ValueError("stumbled")


class Metered(Demo):
    def new_player(self, login):
        return Fan(at=login.options.get("at", (1, 1)), name=login.name)
