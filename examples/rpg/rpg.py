"""An action RPG: monsters, loot, trade, guilds, parties, stealth, a dungeon, a shop and a ladder.

Run it with `worldshard dev` in this folder, and `python payment_service.py` beside it for the shop.
`worldshard call player:ann grant blade=sword` makes a gift. Nothing in it knows of shards.
"""

from __future__ import annotations

from typing import Annotated, ClassVar, TypedDict

from pydantic import Field
from rpg_ladder import Ladder, Score
from rpg_maps import DUNGEON_WALLS, OVERWORLD_WALLS, VAULT_DOOR
from rpg_shop import CENTS, DAMAGE, Blade, Payment, Weapon, charge

from worldshard import (
    Entity,
    Game,
    Instance,
    Login,
    Pending,
    Player,
    Refused,
    Service,
    Terrain,
    Undelivered,
    View,
    command,
    event,
    external,
    message,
    owner,
    public,
    relocation,
    server,
    terrain_of,
)

Gold = Annotated[int, Field(ge=0, le=10**9)]
Text = Annotated[str, Field(min_length=1, max_length=200)]
Name = Annotated[str, Field(pattern=r"^\w{1,20}$")]
Point = tuple[float, float]

TOWN = 180.0, 120.0
REACH = 3.0
SNEAKING = 0b1
BAG_SLOTS = 100

QUEST = (
    "Your quest is the Warden's crown. Walk into the Portal near town. "
    "Select a thing to walk to it or use a command on it."
)
DIRECTIONS = "Find the key in the middle room, unlock the Door, and slay the Warden behind it."


class Goods(TypedDict):
    gold: Gold
    items: list[Name]


@event
class Died:
    """A monster has been slain."""


@event
class Fainted:
    """The hero has run out of health, and wakes up in town."""


@event
class Notice:
    """A word from the game to one player."""

    text: str


@event
class Say:
    text: str


@event(name="world")
class WorldChat:
    speaker: str
    text: str


@event(name="guild")
class GuildChat:
    guild: str
    speaker: str
    text: str


@event(name="party")
class PartyChat:
    speaker: str
    text: str


class Monster(Entity):
    first_view = View(12, 20)
    speed = 3.0

    hp: int = public(30)
    damage: int = server(4)
    drop: Goods = server(Goods(gold=5, items=["fang"]))
    lair: int = server(0)
    home: Point = server((0.0, 0.0))

    def on_spawn(self) -> None:
        self.home = self.position

    # A monster roams only while a player sees it, and costs nothing otherwise.
    def on_watched(self) -> None:
        self.every(4, self.roam)

    def on_unwatched(self) -> None:
        self.cancel(self.roam)

    def roam(self) -> None:
        if self.following is None:
            x, y = self.home
            self.navigate_to(x + self.random.uniform(-5, 5), y + self.random.uniform(-5, 5))

    def on_enter(self, other: Hero) -> None:
        if self.following is None:
            self.hunt(other.id)

    def on_leave(self, other: Hero) -> None:
        if self.following == other.id:
            self.on_lost(other.id)

    def hunt(self, hero: int) -> None:
        self.follow(hero, distance=REACH - 1)
        self.cancel(self.bite)
        self.every(1, self.bite, hero=hero)

    def on_lost(self, target: int) -> None:
        self.cancel(self.bite)
        self.stop()
        self.navigate_to(*self.home)
        for hero in self.nearby(Hero, 20):
            if self.sees(hero):
                return self.hunt(hero.id)
        return None

    def bite(self, hero: int) -> None:
        prey = self.find(Hero, hero)
        if prey is not None and self.distance_to(prey) <= REACH:
            self.send(prey, Hero.hurt, self.damage)

    @message
    def hurt(self, damage: int) -> int:
        self.hp = max(self.hp - damage, 0)
        if self.hp == 0:
            self.destroy()
        return self.hp

    def on_destroy(self) -> None:
        self.emit(Died())
        self.spawn(Loot(at=self.position, goods=self.drop))
        self.send(self.lair, Lair.vacated)


class Wolf(Monster):
    pass


class Warden(Monster):
    hp = 80
    damage = 10
    detection = SNEAKING
    drop = Goods(gold=100, items=["crown"])


class Lair(Entity):
    """Keeps one monster alive."""

    seen = False
    game: ClassVar[Rpg]

    def on_spawn(self) -> None:
        self.breed()

    @message
    def vacated(self) -> None:
        """The lair's monster has died."""
        self.after(self.game.respawn_seconds, self.breed)

    def breed(self) -> None:
        kind = Warden if self.map == "dungeon" else Wolf
        self.spawn(kind(at=self.position, lair=self.id))


class Loot(Entity):
    goods: Goods = server(Goods(gold=0, items=[]))
    taken_by: str | None = public(None)

    @message
    def take(self, name: str) -> Goods:
        if self.taken_by is not None:
            raise Refused(f"{self.taken_by} got there first")
        goods, self.goods, self.taken_by = self.goods, {"gold": 0, "items": []}, name
        self.after(1, self.destroy)
        return goods


class Portal(Entity):
    """Leads into the dungeon, or out of it."""

    def on_spawn(self) -> None:
        self.set_trap(1.5, enter=self.swallow)

    def swallow(self, hero: Hero) -> None:
        self.send(hero, Hero.go_home if self.instance else Hero.descend)


class Door(Entity):
    """It is drawn shut in the dungeon's terrain, so each new instance starts with it locked."""

    locked: bool = public(True)

    @message
    def unlock(self) -> None:
        if not self.locked:
            raise Refused("it is open already")
        self.locked = False
        self.set_walls(*VAULT_DOOR, blocked=False)


class Dungeon(Instance):
    """Each party has one of its own."""

    map = "dungeon"

    def on_spawn(self) -> None:
        self.spawn(Portal(at=(8, 8)))
        self.spawn(Loot(at=(45, 30), goods=Goods(gold=0, items=["key"])))
        self.spawn(Door(at=(52.5, 7.5)))
        self.spawn(Lair(at=(70, 20)))


class Offer(TypedDict):
    gives: Goods
    wants: Goods
    timer: int


class Escrow(Service):
    """Holds one side's goods until the other side has made the matching offer."""

    offers: dict[str, Offer] = server({})

    @message
    def stake(self, partner: int, gives: Goods, wants: Goods) -> bool:
        ours, theirs = f"{self.sender} {partner}", f"{partner} {self.sender}"
        if ours in self.offers:
            raise Refused("you have already made them an offer")
        if theirs not in self.offers:
            timer = self.after(30, self.expire, ours, self.sender)
            self.offers[ours] = {"gives": gives, "wants": wants, "timer": timer}
            return False
        offer = self.offers.pop(theirs)
        if (offer["gives"], offer["wants"]) != (wants, gives):
            raise Refused("that is not what they offered")
        self.cancel(offer["timer"])
        self.deliver(partner, gives)
        self.deliver(self.sender, wants)
        return True

    def expire(self, offer: str, hero: int) -> None:
        self.deliver(hero, self.offers.pop(offer)["gives"])

    def deliver(self, hero: int, goods: Goods) -> None:
        self.send(hero, Hero.receive, goods)

    def on_undelivered(self, message: Undelivered) -> None:
        assert isinstance(message.target, int)
        self.after(60, self.deliver, message.target, message.arguments["goods"])


class Guild(Service):
    """Its members talk at any distance, without seeing each other as a party does."""

    members: dict[int, str] = server({})

    @message
    def enrol(self, name: str) -> list[str]:
        self.members[self.sender] = name
        return sorted(self.members.values())

    @message
    def say(self, text: str) -> None:
        speaker = self.members[self.sender]
        for member in self.members:
            self.send(member, Hero.hear, self.name, speaker, text)

    @message
    def forget(self) -> None:
        del self.members[self.sender]


class Hero(Player):
    game: ClassVar[Rpg]

    name: str = public("")
    hp: int = public(100)
    gold: int = owner(100)
    items: list[str] = owner([])
    bag: list[Weapon] = owner([])
    on_order: int = server(0)
    """Slots of the bag that are kept for payments under way."""
    guild: str | None = owner(None)
    invited_to: str | None = owner(None)
    next_swing: float = server(0.0)
    next_shout: float = server(0.0)

    def on_join(self) -> None:
        self.subscribe("world")
        if "crown" not in self.items:
            self.emit_to_owner(Notice(QUEST))

    def on_destroy(self) -> None:
        """Its account is being deleted."""
        self.send(Ladder.named(), Ladder.forget)
        if self.guild is not None:
            self.send(Guild.named(self.guild), Guild.forget)

    def on_move(self, x: float, y: float) -> None:
        self.navigate_to(x, y)

    @message
    def travel(self, to: Point) -> None:
        self.teleport(*to)

    @message
    def descend(self) -> None:
        party = self.groups[0] if self.groups else f"party {self.id}"
        self.teleport(15, 20, map="dungeon", instance=party)
        self.emit_to_owner(Notice(DIRECTIONS))

    @message
    @relocation
    def go_home(self) -> None:
        self.teleport(*TOWN, map="main")

    @command
    def unlock(self, door: int) -> Pending[None]:
        """Open a door within 6 paces. It uses up a key."""
        found = self.find(Door, door)
        if found is None or self.distance_to(found) > 2 * REACH:
            raise Refused("it is out of reach")
        if "key" not in self.items:
            raise Refused("you have no key")
        self.items.remove("key")
        return self.ask(found, Door.unlock).otherwise(self.take_back, Goods(gold=0, items=["key"]))

    @command
    def attack(self, target: int) -> Pending[int]:
        """Strike a monster within 3 paces, twice a second at most. Return its hit points."""
        monster = self.find(Monster, target)
        if monster is None or self.distance_to(monster) > REACH:
            raise Refused("it is out of reach")
        if not self.has_line_of_sight(monster):
            raise Refused("there is a wall in the way")
        if self.now < self.next_swing:
            raise Refused("you are not ready")
        self.next_swing = self.now + 0.5
        self.stop_sneaking()
        return self.ask(monster, Monster.hurt, self.swing()).then(self.struck)

    def swing(self) -> int:
        """Wear the first weapon down, and return the damage. Only that change is sent."""
        if not self.bag:
            return 10
        weapon = self.bag[0]
        weapon.blows_left -= 1
        damage = DAMAGE[weapon.blade]
        if weapon.blows_left == 0:
            del self.bag[0]
        return damage

    def struck(self, hp: int) -> int:
        if hp == 0:
            self.send(Ladder.named(), Ladder.count_kill, self.name)
        return hp

    @command
    def ladder(self) -> Pending[tuple[int | None, list[Score]]]:
        """Return your place among the hunters, and the best ten."""
        return self.ask(Ladder.named(), Ladder.standing)

    @command
    def buy(self, blade: Blade, card: Name) -> Pending[Weapon]:
        """Buy a weapon. It needs payment_service.py, and any word will do for a card."""
        self.check_room()  # now, because a refusal after the charge would not undo it
        self.on_order += 1
        payment = self.run_task(charge, self.game.payment_url, self.name, card, CENTS[blade])
        return payment.then(self.paid, blade).otherwise(self.declined)

    def paid(self, payment: Payment, blade: Blade) -> Weapon:
        self.on_order -= 1
        self.bag.append(Weapon(blade, payment=payment))
        return self.bag[-1]

    def declined(self, reason: str) -> None:
        self.on_order -= 1

    @external
    def grant(self, blade: Blade) -> int:
        """Give it a weapon, online or not. Return how many it has."""
        self.check_room()
        self.bag.append(Weapon(blade))
        return len(self.bag)

    def check_room(self) -> None:
        if len(self.bag) + self.on_order >= BAG_SLOTS:
            raise Refused("the bag is full")

    @message
    def hurt(self, damage: int) -> None:
        self.hp -= damage
        if self.hp <= 0:
            self.hp = 100
            self.emit_to_owner(Fainted())
            self.go_home()

    @command
    def sneak(self) -> None:
        """Hide from wolves and strangers for 20 seconds, or until you attack."""
        self.stealth = SNEAKING
        self.cancel(self.stop_sneaking)
        self.after(20, self.stop_sneaking)

    def stop_sneaking(self) -> None:
        self.stealth = 0

    @command
    def pick_up(self, loot: int) -> Pending[Goods]:
        """Take loot that lies within 6 paces."""
        found = self.find(Loot, loot)
        if found is None or self.distance_to(found) > 2 * REACH:
            raise Refused("it is out of reach")
        return self.ask(found, Loot.take, self.name).then(self.picked_up)

    def picked_up(self, goods: Goods) -> Goods:
        if "crown" in goods["items"]:
            self.emit_to_owner(Notice("The crown is yours, and your quest is done."))
        return self.receive(goods)

    @message
    def receive(self, goods: Goods) -> Goods:
        self.gold += goods["gold"]
        self.items += goods["items"]
        return goods

    @command
    def trade(self, partner: int, gives: Goods, wants: Goods) -> Pending[bool]:
        """Offer a hero a swap. Return True if it is done, and False if it waits for theirs."""
        if self.find(Hero, partner) is None:
            raise Refused("they are not here")
        for item in gives["items"]:
            if item not in self.items:
                raise Refused(f"you have no {item}")
            self.items.remove(item)  # a refusal takes back every change
        self.gold -= gives["gold"]
        if self.gold < 0:
            raise Refused("you cannot afford that")
        escrow = Escrow.named(str(min(self.id, partner) % 16))
        request = self.ask(escrow, Escrow.stake, partner, gives, wants)
        return request.otherwise(self.take_back, gives)

    def take_back(self, reason: str, goods: Goods) -> None:
        self.receive(goods)

    @command
    def say(self, text: Text) -> None:
        """Speak to all who see you."""
        self.emit(Say(text))

    @command
    def tell_world(self, text: Text) -> None:
        """Speak to everyone who is online."""
        if self.now < self.next_shout:
            raise Refused("you have only just spoken")
        self.next_shout = self.now + 1
        self.publish("world", WorldChat(self.name, text))

    @command
    def join_guild(self, guild: Name) -> Pending[list[str]]:
        """Join or found a guild. Return the names of its members."""
        if self.guild is not None:
            raise Refused(f"you are in {self.guild}")
        self.guild = guild
        return self.ask(Guild.named(guild), Guild.enrol, self.name)

    @command
    def tell_guild(self, text: Text) -> None:
        """Speak to your guild."""
        if self.guild is None:
            raise Refused("you are in no guild")
        self.send(Guild.named(self.guild), Guild.say, text)

    @message
    def hear(self, guild: str, speaker: str, text: str) -> None:
        self.emit_to_owner(GuildChat(guild, speaker, text))

    @command
    def invite(self, name: Name) -> Pending[None]:
        """Ask a player into your party, which shares a dungeon."""
        if not self.groups:
            self.join_group(f"party {self.id}")
        return self.ask(Player.named(name), Hero.invited, self.groups[0])

    @message
    def invited(self, party: str) -> None:
        self.invited_to = party

    @command
    def accept(self) -> None:
        """Join the party that invited you last."""
        if self.invited_to is None:
            raise Refused("nobody has invited you")
        self.leave_party()
        self.join_group(self.invited_to)
        self.invited_to = None

    @command
    def leave_party(self) -> None:
        """Go on alone."""
        for party in self.groups:
            self.leave_group(party)

    @command
    def tell_party(self, text: Text) -> None:
        """Speak to your party."""
        for party in self.groups:
            self.emit_to_group(party, PartyChat(self.name, text))


class Rpg(Game):
    wolves: Annotated[int, Field(ge=0)] = 12
    respawn_seconds: Annotated[float, Field(ge=0)] = 10.0
    payment_url: str = "http://127.0.0.1:7790/charges"

    def terrain(self, layer: int) -> Terrain:
        return OVERWORLD_WALLS

    @terrain_of("dungeon")
    def dungeon_walls(self, layer: int) -> Terrain:
        return DUNGEON_WALLS

    def populate(self) -> None:
        for _ in range(self.wolves):
            self.spawn(Lair(at=self.random_lair_position()))
        self.spawn(Portal(at=(200, 100)))

    def new_player(self, login: Login) -> Player:
        return Hero(at=TOWN, name=login.name)

    def random_lair_position(self) -> Point:
        while True:
            place = self.random.uniform(0, self.width), self.random.uniform(170, self.height)
            if OVERWORLD_WALLS.is_free(place):
                return place
