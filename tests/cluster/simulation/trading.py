"""A game in which gold only changes hands, and a world of it whose store can be set back."""

import sqlite3
import sys
from contextlib import closing

from cluster.simulation import Simulation
from cluster.store import open_store, stored_entities, stored_mail
from shard.entities.owned import OwnedEntity
from shard.game.rules import Rules
from shard.machine import STORE, region_address
from shard.schema.encoding import unpack
from shard.settings import WorldSettings
from shard.views import View
from worldshard import Entity, Game, Pending, Player, command, message, public

MERCHANTS, PURSE = 30, 100


class Trading:
    gold: int = public(0)

    @message
    def take(self, amount: int) -> None:
        self.gold += amount

    def on_undelivered(self, message):
        self.gold += message.arguments["amount"]


class Merchant(Trading, Entity):
    speed = 60.0

    def on_spawn(self):
        if self.gold:
            self.every(0.25, self.trade)

    def trade(self):
        self.move_to(self.random.uniform(150, 250), self.random.uniform(150, 250))
        if self.gold >= 7 and (others := self.nearby(Merchant, radius=40)):
            self.gold -= 7
            self.send(self.random.choice(others).id, Trading.take, 7)

    @message
    def greet(self) -> str:
        return "hello"

    @message
    def vanish(self) -> None:
        self.destroy()


class Visitor(Trading, Player):
    name: str = public("")

    @command
    def earn(self) -> int:
        self.gold += 1
        return self.gold

    @command
    def greet(self, merchant: int) -> Pending[str]:
        return self.ask(merchant, Merchant.greet)


class TradingGame(Game):
    merchants: int = MERCHANTS

    def populate(self):
        for _ in range(self.merchants):
            at = self.random.uniform(150, 250), self.random.uniform(150, 250)
            self.spawn(Merchant(at=at, gold=PURSE))

    def new_player(self, login):
        return Visitor(at=login.options.get("at", (190, 190)), name=login.name)


RULES = Rules.from_module(sys.modules[__name__])


class TradingWorld(Simulation):
    """A map of 400 by 400. With four shards the borders meet at (200, 200)."""

    def __init__(self, shards, store, *, merchants=MERCHANTS, **options):
        game = {"merchants": merchants}
        settings = WorldSettings(width=400, height=400, view=View(40, 45), grace=30.0, game=game)
        super().__init__(settings, RULES, shards=shards, store=store, **options)
        self.location = store
        self.store.connection.db.execute("UPDATE world SET run = 'this run'")

    def join(self, name, **options):
        client = self.connect(name, gateway=options.pop("gateway", 0), options=options)
        self.step_until(lambda: client.frames)
        return client

    def answer(self, client, command, **arguments):
        number = client.call(command, **arguments)
        self.step_until(lambda: number in client.results, limit=100)
        return client.results[number]

    def as_game(self, region, code):
        self.shards[region].region.game_calls.append(code)

    def copy_file(self, name="copy.db"):
        """What a power cut leaves of a SQLite store, if no later commit reaches the disk."""
        with closing(sqlite3.connect(self.location.with_name(name))) as copy:
            self.store.connection.db.backup(copy)
        return self.location.with_name(name)

    def move_store(self, location):
        """Go on from another database, with a new store process that knows nothing."""
        self.kill(STORE)
        self.store.close()
        self.location = location
        self.store = open_store(location, self.settings, 0, self.network.now, "this run")
        self.start(STORE)

    def replace_fenced(self, ticks=60):
        """Play on, doing the coordinator's part. Return each fenced region with the reason."""
        fenced = []
        for _ in range(ticks):
            self.network.run_until(self.network.now + self.settings.tick_seconds)
            for number, shard in self.shards.items():
                if shard.fenced:
                    fenced.append((number, shard.fenced.reason))
                    self.start(region_address(number))
        self.tick = int(self.store.world_time(self.network.now) * self.settings.tick_rate)
        return fenced

    def stored_gold(self):
        place = self.location, self.settings
        entities = (
            OwnedEntity.from_record(record, RULES.kinds) for record in stored_entities(*place)
        )
        under_way = sum(unpack(mail.arguments).get("amount", 0) for mail in stored_mail(*place))
        return under_way + sum(entity.props["gold"] for entity in entities)
