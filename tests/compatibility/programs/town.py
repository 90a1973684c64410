"""A game for the first release, with every kind of state that it stores.

Each step of a walk, a timer or a request starts the next. So one of each is under way whenever the
world stops, and if it is lost, its count never rises again.
"""

from typing import Any

from worldshard import (
    Entity,
    Game,
    Player,
    Refused,
    Service,
    Terrain,
    command,
    message,
    owner,
    public,
    server,
)

WALLED = 1
WALLS = Terrain.from_text(".....\n..#..\n..#..", cell=10, origin=(170, 300))


class Walker(Entity):
    """Goes to and fro over the border: straight, or on the walled layer around the wall."""

    speed = 25.0
    arrivals: int = public(0)

    def on_spawn(self):
        self.set_off()

    def on_arrive(self):
        self.arrivals += 1
        self.set_off()

    def set_off(self):
        walk = self.navigate_to if self.layer == WALLED else self.move_to
        walk(175 if self.arrivals % 2 else 215, 325)


class Follower(Entity):
    speed = 25.0
    leader: int = server(0)

    def on_spawn(self):
        self.after(1, self.start)

    def start(self):
        self.follow(self.leader, distance=2)


class Gate(Entity):
    """Counts the walker in and out of its trap."""

    enters: int = public(0)
    leaves: int = public(0)

    def on_spawn(self):
        self.set_trap(10, enter=self.entered, leave=self.left)

    def entered(self, other: Walker):
        self.enters += 1

    def left(self, other: Walker):
        self.leaves += 1


class Clock(Entity):
    repeats: int = public(0)
    chimes: int = public(0)

    def on_spawn(self):
        self.every(0.3, self.repeat)
        self.after(0.3, self.chime, number=1)

    def repeat(self):
        self.repeats += 1

    def chime(self, number: int):
        assert number == self.chimes + 1
        self.chimes = number
        self.after(0.3, self.chime, number=number + 1)


class Bank(Service):
    held: int = server(0)

    @message
    def deposit(self, amount: int) -> int:
        self.held += amount
        return self.held


class Clerk(Entity):
    deposits: int = public(0)

    def on_spawn(self):
        self.deposit()

    def deposit(self):
        request = self.ask(Bank.named(f"of {self.id}"), Bank.deposit, amount=1)
        request.then(self.deposited, expected=self.deposits + 1)

    def deposited(self, held: int, expected: int):
        assert held == expected == self.deposits + 1
        self.deposits = held
        self.deposit()


class Spark(Entity):
    @message
    def go_out(self):
        self.destroy()


class Citizen(Player):
    speed = 20.0
    name: str = public("")
    gold: int = owner(100)
    bag: dict[str, list[int]] = owner({})
    seal: bytes = owner(b"")
    letters: list[str] = owner([])
    beats: int = owner(0)
    secret: int = server(0)

    @command
    def settle(self, bag: dict[str, list[int]], seal: bytes, secret: int, group: str):
        self.bag, self.seal, self.secret = bag, seal, secret
        self.set_view(40, 45)
        self.join_group(group)
        self.every(0.3, self.beat)

    def beat(self):
        self.beats += 1

    @command
    def tell_secret(self) -> int:
        return self.secret

    @command
    def rename(self, name: str):
        self.name = name

    @command
    def pay(self, amount: int) -> int:
        if amount > self.gold:
            raise Refused("too little gold")
        self.gold -= amount
        return self.gold

    @command
    def save(self, amount: int):
        return self.ask(Bank.named(self.name), Bank.deposit, amount=amount)

    @command
    def write(self, to: str, text: str):
        self.send(Player.named(to), Citizen.read, text=text)

    @message
    def read(self, text: str):
        self.letters.append(text)

    @command
    def say(self, text: str):
        self.emit("say", text=text)

    @command
    def samples(self) -> dict[str, Any]:
        return {"none": None, "yes": True, "real": 0.1, "large": 2**40, "text": "é😀", "list": [-1]}

    @command
    def light(self) -> int:
        return self.spawn(Spark(at=self.position))

    @command
    def put_out(self, spark: int):
        self.send(spark, Spark.go_out)

    @command
    def divide(self, by: int) -> float:
        return 1 / by

    @command
    def misbehave(self):
        self.kick("rude")


class Town(Game):
    def terrain(self, layer):
        return WALLS if layer == WALLED else None

    def populate(self):
        for layer in 0, WALLED:
            leader = self.spawn(Walker(at=(175, 325), layer=layer))
            self.spawn(Follower(at=(175, 325), layer=layer, leader=leader))
        self.spawn(Gate(at=(215, 325)))
        self.spawn(Clock(at=(195, 330)))
        for x in 190, 210:
            self.spawn(Clerk(at=(x, 330)))

    def admit(self, login):
        if login.name == "outlaw":
            raise Refused("you are banned")

    def new_player(self, login):
        return Citizen(name=login.name, **login.options)
