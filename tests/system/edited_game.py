"""A game for `worldshard dev`, which its tests copy and edit."""

import sys
import time

from worldshard import Game, Pending, Player, command, external, public, task

GREETING = "hello"


@task(timeout=1, retries=0)
def look_up() -> str:
    breakpoint()
    return GREETING


class Hero(Player):
    gold: int = public(0)

    @command
    def earn(self) -> list[object]:
        self.gold += 1
        print("earned", self.gold)
        return [GREETING, self.gold]

    @command
    def debug(self) -> float:
        self.gold += 100
        breakpoint()
        return self.now

    @command
    def clock(self) -> float:
        return self.now

    @command
    def work(self) -> int:
        print("working")
        for _ in range(20):
            time.sleep(0.01)
        return self.gold

    @command
    def spin(self) -> None:
        while True:
            pass

    @command
    def fail(self) -> None:
        raise KeyError("no such sword")

    @command
    def crash(self) -> None:
        sys.exit()

    @command
    def ask_outside(self) -> Pending[str]:
        return self.run_task(look_up)

    @external
    def grant(self, amount: int) -> int:
        self.gold += amount
        return self.gold


class Realm(Game):
    def new_player(self, login):
        if login.name == "slow":
            breakpoint()
        return Hero(at=(190, 100))
