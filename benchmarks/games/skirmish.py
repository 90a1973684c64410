"""Each mob thinks once a second: it may hit its nearest neighbour, and otherwise sets off."""

from worldshard import Entity, Game, message, public

REACH = 10


class Mob(Entity):
    hp: int = public(1000)
    speed = 3.0

    def on_spawn(self) -> None:
        self.after(self.random.uniform(0, 1), self.start_thinking)

    def start_thinking(self) -> None:
        self.every(1.0, self.think)

    def think(self) -> None:
        neighbour = self.nearest(Mob, REACH)
        if neighbour is None or self.random.random() >= 0.5:
            x = self.random.uniform(0, self.game.width)
            self.move_to(x, self.random.uniform(0, self.game.height))
        else:
            self.send(neighbour.id, Mob.hit, damage=1)

    @message
    def hit(self, damage: int) -> None:
        self.hp = (self.hp - damage) % 1000


class Skirmish(Game):
    mobs: int = 6000

    def populate(self) -> None:
        for _ in range(self.mobs):
            x = self.random.uniform(0, self.width)
            self.spawn(Mob(at=(x, self.random.uniform(0, self.height))))
