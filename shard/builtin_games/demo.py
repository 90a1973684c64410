"""The demo game: players who walk, talk and pay each other, among wandering NPCs."""

from typing import Annotated

from pydantic import Field

from shard.game.entity import Entity, Player
from shard.game.game import Game, Login
from shard.game.pending import Pending
from shard.game.stored_object import Undelivered
from shard.schema.errors import Refused
from shard.schema.events import event
from shard.schema.handlers import command, message
from shard.schema.migrations import formerly
from shard.schema.properties import owner, public

WANDER_SECONDS = 8.0


@event
class Say:
    text: str


@event
class Paid:
    """Another player has given this one gold."""

    payer: str
    amount: int


@event
class Refunded:
    """Gold that this player gave could not be delivered, and is back."""

    amount: int
    reason: str


class Wanderer(Entity):
    speed = 2.0

    def on_spawn(self) -> None:
        self.stroll()
        self.after(self.random.uniform(0, WANDER_SECONDS), self.keep_wandering)

    def keep_wandering(self) -> None:
        self.stroll()
        self.every(WANDER_SECONDS, self.stroll)

    @formerly("wander")
    def stroll(self) -> None:
        x, y = self.position
        reach = self.speed * WANDER_SECONDS
        self.move_to(x + self.random.uniform(-reach, reach), y + self.random.uniform(-reach, reach))


class Traveller(Player):
    name: str = public("")
    gold: int = owner(1000)

    @command(name="teleport")
    def teleport_to(self, x: float, y: float) -> None:
        """Jump to any point of the map."""
        assert isinstance(self.game, Demo)
        if not (self.game.local if self.game.teleport is None else self.game.teleport):
            raise Refused("teleport is off; set teleport = true under [game]")
        if not (0 <= x <= self.game.width and 0 <= y <= self.game.height):
            raise Refused(f"({x:g}, {y:g}) is outside the map")
        self.teleport(x, y)

    @command
    def say(self, text: Annotated[str, Field(max_length=500)]) -> None:
        """Speak to all who see you."""
        self.emit(Say(text))

    @command
    def give(self, to: Annotated[int, Field(ge=0, lt=1 << 53)], amount: int) -> Pending[int]:
        """Pay any player in the world, online or not, and return the gold that is left."""
        if amount <= 0:
            raise Refused("the amount must be at least 1")
        # Asking the payee itself would fail while it is logged out, and wait for its region.
        return self.ask_player_name(to).then(self.pay, to, amount)

    def pay(self, payee: str | None, to: int, amount: int) -> int:
        if amount > self.gold:
            raise Refused(f"you have only {self.gold} gold")
        if payee is None:
            raise Refused(f"no player has the id {to}")
        self.gold -= amount
        self.send(to, Traveller.receive_gold, amount=amount, payer=self.name)
        return self.gold

    @message
    def receive_gold(self, amount: int, payer: str = "") -> None:
        """Mail that release 0.1 stored names no payer."""
        self.gold += amount
        self.emit_to_owner(Paid(payer or f"player {self.sender}", amount))

    def on_undelivered(self, message: Undelivered) -> None:
        self.gold += message.arguments["amount"]
        self.emit_to_owner(Refunded(message.arguments["amount"], message.reason))


class Demo(Game):
    npcs: Annotated[int, Field(ge=0, le=500_000)] = 2000
    teleport: bool | None = None
    """Whether players may. By default they may in a local world."""

    def populate(self) -> None:
        for _ in range(self.npcs):
            self.spawn(Wanderer(at=self._anywhere()))

    def new_player(self, login: Login) -> Player:
        match login.options.get("at"):
            case None:
                at = self._anywhere()
            case [int() | float() as x, int() | float() as y] if (
                0 <= x <= self.width and 0 <= y <= self.height
            ):
                at = x, y
            case _:
                size = f"{self.width:g} by {self.height:g}"
                raise Refused(f"the option `at` must be [x, y] within the map, which is {size}")
        mark = " (guest)" if login.guest and not self.local else ""
        return Traveller(at=at, name=login.name + mark)

    def _anywhere(self) -> tuple[float, float]:
        return self.random.uniform(0, self.width), self.random.uniform(0, self.height)
