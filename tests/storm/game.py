"""A game that writes all that happens to an entity in its log, with the time.

An entity shows the last line of its log. A line that was shown, lost and then written again has
another time, so it cannot pass for the first.
"""

import math
from dataclasses import dataclass, field

from worldshard import (
    Entity,
    Game,
    Instance,
    Player,
    Refused,
    Service,
    Table,
    View,
    command,
    external,
    message,
    owner,
    public,
    relocation,
    server,
    table,
    task,
    team,
)

SPEED = 30.0
PURSE = 1000
PERIOD = 0.637
"""The period of the repeating timers. It is longer than a world runs before recording starts."""


def on_work(agent, may_fail):
    """A storm replaces this, to make handlers take time."""


def write(agent, what, number=0):
    on_work(agent, may_fail=False)
    line = f"{what} {number} {agent.now:.3f}"
    agent.log += line + "\n"
    if isinstance(agent, Entity):
        agent.latest = line
    return line


def anywhere(actor, game):
    return actor.random.uniform(0, game.width), actor.random.uniform(0, game.height)


@task(timeout=0.3, retries=None, backoff=0.02, concurrency=3)
def charge(key: str, n: int) -> int:
    """A storm replaces this with a payment service that fails now and then."""
    return n


@dataclass
class Ware:
    name: str
    count: int = 0
    marks: set[int] = field(default_factory=set)


def wares(label):
    return [Ware(f"{label} {slot}") for slot in range(4)]


def rummage(bag, n):
    """Changes in place, none of which can be made twice or left out unnoticed."""
    ware = bag[n % 4]
    ware.count += n
    ware.marks ^= {n % 7}
    if n % 3 == 0:
        bag.append(bag.pop(0))
    if n % 5 == 0:
        del bag[1]
        bag.insert(2, Ware(f"ware {n}"))


class Building:
    built: str = server("")
    """A line for each of its edits of walls."""

    @message
    def erect(self, x: int, y: int, width: int, height: int, blocked: bool):
        self.set_walls((x, y), (x + width, y + height), blocked=blocked)
        tick = round(self.now * self._current_transaction.context.settings.tick_rate)
        self.built += f"{self.map} {tick} {x} {y} {width} {height} {blocked:d}\n"


class Chiming:
    """Its repeating timer changes no property, so firing does not cause the entity to be stored.

    The group has no members. The recorder reads the events from the commits.
    """

    born: float = server(0.0)

    def on_spawn(self):
        self.born = self.now
        self.every(PERIOD, self.chime)

    def chime(self):
        on_work(self, may_fail=False)
        self.emit_to_group("chimes", "chime")


@dataclass
class Shelf:
    takings: int
    sales: list[int] = field(default_factory=list)


class Market(Chiming, Service):
    log: str = server("")
    gold: int = server(0)
    shelves: Table[int, Shelf] = table(order_by="-takings")

    def on_spawn(self):
        super().on_spawn()
        self.restock()

    def restock(self):
        self.shelves = {number: Shelf(number % 10) for number in range(40)}

    @message
    def sell(self, n: int, price: int) -> int:
        if n % 11 == 0:
            self.restock()
        shelf = self.shelves.setdefault(n % 50, Shelf(0))
        shelf.takings += price
        shelf.sales.append(n)
        rank = self.shelves.rank(n % 50)
        if n % 3 == 0:
            del self.shelves[self.shelves.bottom(1)[0][0]]
        if n % 4 == 0:
            raise Refused("sold out")
        write(self, "got", n)
        write(self, "rank", rank)
        self.gold += price
        return n


class Archive(Service):
    log: str = server("")
    gold: int = server(0)
    destroyed_logs: list[tuple[int, str]] = server([])

    @message
    def keep_log(self, log: str, gold: int):
        self.destroyed_logs.append((self.sender, log))
        self.gold += gold


class Thing(Entity):
    speed = SPEED
    log: str = server("")
    latest: str = public("")
    gold: int = server(0)
    secret: str = server("<server>")

    @relocation
    def leave(self):
        self.teleport(*anywhere(self, self.game), map="main")


class Drifter(Chiming, Thing):
    """It only walks, so nothing else causes its position to be stored."""

    def on_spawn(self):
        super().on_spawn()
        self.roam()
        self.every(self.random.uniform(0.4, 2.5), self.roam)

    def roam(self):
        self.move_to(*anywhere(self, self.game))


class Grazer(Drifter):
    """A kernel steers it."""

    steered: bool = server(True)

    def roam(self):
        if self.random.random() < 0.3:
            self.patrol([anywhere(self, self.game) for _ in range(8)])
        else:
            self.wander(15, pause=(0, 0.4))


class Spy(Drifter):
    whisper: str = public("")

    def roam(self):
        super().roam()
        self.stealth = 0 if self.stealth else 1
        self.whisper = "<stealth>" if self.stealth else ""
        self.emit("whispered", text=self.whisper)
        write(self, "cloaked", self.stealth)


class Guard(Drifter):
    first_view = View(30, 35)

    def on_spawn(self):
        super().on_spawn()
        self.set_trap(15, enter=self.caught, leave=self.freed)
        self.set_trap(1.5, enter=self.grazed, leave=self.missed)  # many pass it within a tick

    def on_enter(self, other: Entity):
        write(self, "enter", other.id)

    def on_leave(self, other: Entity):
        write(self, "leave", other.id)

    def caught(self, other: Entity):
        write(self, "caught", other.id)

    def freed(self, other: Entity):
        write(self, "freed", other.id)

    def grazed(self, other: Entity):
        write(self, "grazed", other.id)

    def missed(self, other: Entity):
        write(self, "missed", other.id)


class Hound(Drifter):
    first_view = View(60, 60)

    def roam(self):
        self.speed = self.random.choice([0.0, SPEED / 2, SPEED])
        if prey := self.nearest(Entity, 60):
            self.follow(prey, distance=2, lose_hidden=True)
        else:
            super().roam()


class Spark(Thing):
    """It is gone before anyone sees it, so only its last event is shown."""

    def on_spawn(self):
        if self.random.random() < 0.5:
            self.teleport(*anywhere(self, self.game))
        self.stealth = self.random.randrange(2)
        self.emit("shouted", n=-self.id, text="<stealth>" if self.stealth else "")
        self.destroy()


class Crate(Thing):
    made_by: int = server(0)

    def on_spawn(self):
        write(self, "got", self.made_by)

    @message
    def count(self, n: int, amount: int, fatal: bool):
        write(self, "got", n)
        self.gold += amount
        if fatal:
            self.destroy()
        elif n % 2:
            self.stealth = 1

    def on_destroy(self):
        self.emit("broke", text="<stealth>" if self.stealth else "")
        self.send(Archive.named(), Archive.keep_log, log=self.log, gold=self.gold)


class Trader(Building, Chiming, Player):
    """Each command has a number `n` that no other has, and returns the line that it wrote."""

    speed = SPEED
    hit_radius = 1.0
    name: str = public("")
    log: str = server("")
    latest: str = public("")
    gold: int = owner(PURSE)
    secret: str = server("<server>")
    pin: str = owner("")
    password: str = team("")
    bag: list[Ware] = owner(wares("bag"))
    stock: list[Ware] = team(wares("stock"))
    stall: list[Ware] = public(wares("stall"))
    kicked: bool = server(False)
    unwelcome: bool = server(False)
    items: list[int] = server([])
    declines: list[int] = server([])

    def on_spawn(self):
        super().on_spawn()
        self.subscribe("channel 0")
        self.subscribe("channel 1")

    def did(self, n, spent=0):
        self.gold -= spent
        self.pin, self.password = f"<owner {self.name}>{n}", f"<team {self.team}>{n}"
        self.publish(f"channel {n % 2}", "said", n=n)
        for bag in (self.bag, self.stock, self.stall):
            rummage(bag, n)
        return write(self, "did", n)

    @command
    def jump(self, n: int, x: float, y: float):
        self.teleport(x, y)
        return self.did(n)

    @command
    def travel(self, n: int, x: float, y: float, to: str, instance: str | None):
        self.teleport(x, y, map=to, instance=instance)
        return self.did(n)

    @command
    def build(self, n: int, x: int, y: int, width: int, height: int, blocked: bool):
        if self.instance:
            vault = Instance.named(self.instance, map=self.map)
            self.send(vault, Building.erect, x, y, width, height, blocked)
        else:
            self.erect(x, y, width, height, blocked)
        return self.did(n)

    @command
    def seal(self, n: int):
        if self.instance:
            self.send(Instance.named(self.instance, map=self.map), Instance.close)
        return self.did(n)

    @command
    def pay(self, n: int, to: str, amount: int):
        self.send(Player.named(to), Trader.receive, n=n, amount=amount)
        return self.did(n, amount)

    @message
    def receive(self, n: int, amount: int):
        write(self, "got", n)
        self.gold += amount
        on_work(self, may_fail=True)

    def on_undelivered(self, message):
        if "amount" in message.arguments:  # an instance may have closed already
            self.refund("", message.arguments["n"], message.arguments["amount"])

    @command
    def buy(self, n: int, to: str, amount: int):
        line = self.did(n, amount)
        request = self.ask(Market.named(to), Market.sell, n=n, price=amount)
        return request.then(self.bought, line=line).otherwise(self.refund, n=n, amount=amount)

    def bought(self, n: int, line: str):
        write(self, "bought", n)
        return line

    def refund(self, reason: str, n: int, amount: int):
        write(self, "back", n)
        self.gold += amount

    @command
    def order(self, n: int):
        self.sell(n)
        return self.did(n)

    @external
    def sell(self, n: int):
        return self.run_task(charge, n).then(self.grant).otherwise(self.declined, n)

    @external
    def grant(self, n: int) -> int:
        self.items.append(n)
        return n

    def declined(self, reason: str, n: int):
        self.declines.append(n)

    @command
    def craft(self, n: int, x: float, y: float, amount: int):
        crate = self.spawn(Crate(at=(x, y), gold=amount, made_by=n))
        return [self.did(n, amount), crate]

    @command
    def strike(self, n: int, to: int, amount: int, fatal: bool):
        self.send(to, Crate.count, n=n, amount=amount, fatal=fatal)
        return self.did(n, amount)

    @command
    def swing(self, n: int):
        """All around. Whatever has failed, nobody is rewound further than it can have walked."""
        x, y = self.position
        for hit in self.in_cone(Entity, (x + 8, y), math.tau, rewind=True):
            assert hit.position == self.rewound_position(hit)
            assert self.distance_to(hit) <= 8 + hit.hit_radius + 1e-6
            if now := self.find(Entity, hit.id):
                assert hit.distance_to(now) <= SPEED, f"{hit.id} is rewound over a teleport"
        return self.did(n)

    @command
    def remind(self, n: int, seconds: float):
        self.after(seconds, self.ring, n=n)
        return self.did(n)

    def ring(self, n: int):
        write(self, "rang", n)

    @command
    def club(self, n: int, group: str):
        (self.leave_group if group in self.groups else self.join_group)(group)
        channel = f"channel {n % 2}"
        (self.unsubscribe if channel in self.channels else self.subscribe)(channel)
        write(self, "tuned", n % 2)
        return self.did(n)

    @command
    def shout(self, n: int):
        self.emit("shouted", n=n)
        self.spawn(Spark(at=self.position))
        return self.did(n)

    @command
    def offend(self, n: int, judge: str):
        """`judge` names the kind of handler that kicks the player."""
        line = self.did(n)
        if judge == "command":
            self.expel()
        elif judge == "message":
            self.send(self.id, Trader.expel)
        elif judge == "timer":
            self.after(0.1, self.expel)
        else:
            self.unwelcome = True
        return line

    @message
    def expel(self):
        write(self, "kick")
        self.kicked, self.unwelcome = True, False
        self.kick()
        self.sometimes_teleport()

    def sometimes_teleport(self):
        if self.random.random() < 0.4:
            self.teleport(*anywhere(self, self.game))

    def on_move(self, x, y):
        if self.kicked:
            write(self, "moved")
        self.move_to(x, y)

    def on_join(self):
        write(self, "join")
        self.sometimes_teleport()
        if self.unwelcome:
            self.expel()

    def on_disconnect(self):
        write(self, "disconnect")

    def on_reconnect(self):
        write(self, "reconnect")

    def on_logout(self):
        write(self, "logout")
        self.kicked = False
        self.sometimes_teleport()


class Lookout(Trader):
    def on_enter(self, other: Entity):
        write(self, "enter", other.id)

    def on_leave(self, other: Entity):
        write(self, "leave", other.id)


INITIAL_KINDS = [Drifter] * 3 + [Spy] * 2 + [Grazer, Guard, Hound]


class TradingGame(Game):
    def populate(self):
        for kind in INITIAL_KINDS:
            self.spawn(kind(at=anywhere(self, self)))

    def admit(self, login):
        if login.options["banned"]:
            raise Refused("banned")

    def new_player(self, login):
        kind = Lookout if login.options["lookout"] else Trader
        return kind(at=anywhere(self, self), name=login.name, team=login.options["team"])
