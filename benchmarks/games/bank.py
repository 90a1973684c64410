"""Players ask services, and wait for the reply."""

from worldshard import Game, Login, Pending, Player, Service, command, message, server


class Branch(Service):
    deposits: int = server(0)

    @message
    def deposit(self) -> int:
        self.deposits += 1
        return self.deposits


class Customer(Player):
    @command
    def deposit(self, branch: str) -> Pending[int]:
        return self.ask(Branch.named(branch), Branch.deposit)


class Bank(Game):
    def new_player(self, login: Login) -> Player:
        return Customer(at=login.options["at"])
