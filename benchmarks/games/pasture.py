"""Monsters wander, each with a trap that sets it on a passing player for a few seconds."""

from worldshard import Entity, Game, Login, Player, server


class Hero(Player):
    pass


class Monster(Entity):
    home: tuple[float, float] = server((0.0, 0.0))
    speed = 2.0

    def on_spawn(self) -> None:
        self.home = self.position
        self.set_trap(5, enter=self.notice)
        self.go_home()

    def go_home(self) -> None:
        self.wander(15, around=self.home, pause=(1, 4))

    def notice(self, hero: Hero) -> None:
        if self.following is None:
            self.follow(hero, distance=1)
            self.after(3, self.go_home)


class Pasture(Game):
    monsters: int = 50_000

    def populate(self) -> None:
        for _ in range(self.monsters):
            self.spawn(Monster(at=self.anywhere()))

    def new_player(self, login: Login) -> Player:
        return Hero(at=self.anywhere())

    def anywhere(self) -> tuple[float, float]:
        return self.random.uniform(0, self.width), self.random.uniform(0, self.height)
