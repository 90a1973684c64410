"""A game for the tests of the viewer's map: a stack, teams, a second layer and restless values."""

import math

from worldshard import Entity, Game, Player, command, message, owner, public

LETTER = "<b>Dear finder,</b> " + "this goes on and on. " * 30 + "The end."


class Thing(Entity):
    @message
    def smash(self) -> None:
        self.destroy()

    @message
    def banish(self) -> None:
        self.teleport(390, 390)


class Chest(Thing):
    age: int = public(0)
    letter: str = public(LETTER)
    drawers: dict[str, list[dict[str, float]]] = public({"top": [{"weight": 0.123456789}] * 12})

    def on_spawn(self) -> None:
        self.every(0.1, self.grow_older)

    def grow_older(self) -> None:
        self.age += 1


class Guard(Thing):
    team: int = public(0)
    captain: int = public(0)

    def on_spawn(self) -> None:
        self.facing = math.pi / 2


class Mole(Entity):
    layer = 2


class Keeper(Player):
    name: str = public("")
    team: int = public(1)
    gold: int = owner(70)

    @command
    def hire(self) -> int:
        return self.spawn(Guard(at=(100, 80), team=self.team, captain=self.id))

    @command
    def smash(self, target: int) -> None:
        self.send(target, Thing.smash)

    @command
    def banish(self, target: int) -> None:
        self.send(target, Thing.banish)

    @command
    def burrow(self) -> None:
        self.layer = 2

    @command
    def say(self, text: str) -> None:
        self.emit("say", text=text)


class Yard(Game):
    def populate(self) -> None:
        self.spawn(Chest(at=(100, 100)))
        self.spawn(Guard(at=(80, 100), team=1))
        self.spawn(Guard(at=(120, 100), team=2))
        self.spawn(Guard(at=(120, 120), team=2))
        self.spawn(Mole(at=(300, 300)))

    def new_player(self, login) -> Player:
        return Keeper(at=(100, 100), name=login.name)
