"""A game whose entities act out a random script, and note all that their hooks are shown.

The script is fixed before the world starts and uses no mail and no spawn, whose delays may depend
on the number of shards. It gathers the entities where 4 and where 9 regions meet.
"""

from __future__ import annotations

from random import Random

from worldshard import Entity, Game, Player, Terrain, View, public, server, terrain_of
from worldshard.testing import World

FIRST_TICK, TICKS = 70, 120
MOBS, PLAYERS = 9, 3
SPOTS = [(100, 100), (150, 150), (200, 200), (200, 100), (280, 20)]
MAPS = {
    "north": {"width": 300, "height": 300},
    "crypt": {"width": 300, "height": 300, "instanced": True},
}
ZONES = [("main", None), ("north", None), ("north", None), ("crypt", "a"), ("crypt", "b")]

_walls = Random(0)
WALLS = Terrain([[_walls.random() < 0.3 for _ in range(75)] for _ in range(75)], cell=4)


class Run:
    """One world's script, ids and notes. They are kept outside it, since entities get destroyed."""

    current: Run

    def __init__(self, seed, has_maps, sets_walls):
        self.seed = seed
        self.script = write_script(Random(seed), has_maps, sets_walls)
        self.ids, self.notes = [], []
        Run.current = self

    def number(self, entity):
        return self.ids.index(entity) if entity in self.ids else None


def write_script(random, has_maps, sets_walls):
    """By tick: a list of (who, action, arguments). Actions come in bursts on neighbouring ticks."""
    home, count = random.choice(SPOTS[:3]), MOBS + PLAYERS

    def near(centre):
        return tuple(round(at + random.uniform(-14, 14), 2) for at in centre)

    actions = {
        "walk": (5, lambda: (*near(home), random.choice([None, 30]))),
        "navigate": (2, lambda: near(home)),
        "blink": (7, lambda: near(home)),
        "leap": (3, lambda: near(random.choice(SPOTS))),
        "chase": (5, lambda: (random.randrange(count), random.random() < 0.5)),
        "beat": (3, lambda: ([near(home) for _ in range(3)], random.choice([0, 0.12]))),
        "phase": (1.5, lambda: (int(random.random() < 0.4),)),
        "hide": (1.5, lambda: (int(random.random() < 0.4),)),
        "detect": (0.5, lambda: (random.randrange(2),)),
        "pace": (1.5, lambda: (random.choice([0.0, 8.0, 25.0]),)),
        "look": (0.7, lambda: (random.choice([10, 20, 190]),)),
        "band": (0.4, lambda: (random.random() < 0.6,)),
        "dress": (2, lambda: (random.randrange(100),)),
        "survey": (3, tuple),
        "die": (0.45, tuple),
    }
    if has_maps:
        actions["travel"] = 7, lambda: (*near(home), *random.choice(ZONES))
    if sets_walls:
        actions["build"] = 14, lambda: (near(home), near(home), random.random() < 0.35)
        actions["navigate"] = 8, actions["navigate"][1]
        actions["probe"] = 5, lambda: ([near(home) for _ in range(20)],)
    weights = [weight for weight, _ in actions.values()]
    script = {FIRST_TICK: [(who, "blink", near(home)) for who in range(count)]}
    for _ in range(70):
        tick = FIRST_TICK + random.randrange(1, TICKS - 15)
        cast = random.sample(range(count), 2)
        for action in random.choices(list(actions), weights, k=random.randint(1, 6)):
            step = random.choice(cast), action, actions[action][1]()
            script.setdefault(tick + random.randrange(3), []).append(step)
    return script


class Acting(Entity):
    speed = 15.0
    costume: int = public(0)
    number: int = server(0)

    def on_spawn(self):
        self.set_trap(6, enter=self.trod, leave=self.went)
        self.after(FIRST_TICK / 20 - self.now, self.act)

    def act(self):
        tick = round(self.now * 20)
        for who, action, arguments in Run.current.script.get(tick, ()):
            if who == self.number:
                getattr(self, action)(*arguments)
        if self.view.reach > 24:
            self.scan()
        self.after(0.05, self.act)

    def walk(self, x, y, speed):
        self.move_to(x, y, speed)

    def navigate(self, x, y):
        self.note("navigate", self.navigate_to(x, y))

    def blink(self, x, y):
        self.emit("vanish")
        self.teleport(x, y)
        self.emit("appear")

    leap = blink

    def travel(self, x, y, name, instance):
        self.emit("vanish")
        self.teleport(x, y, map=name, instance=instance)
        self.emit("appear")

    def build(self, corner, other_corner, blocked):
        if self.terrain:
            self.set_walls(corner, other_corner, blocked=blocked)

    def probe(self, points):
        self.note("probe", self.terrain and [*map(self.terrain.is_free, points)])

    def chase(self, who, lose_hidden):
        self.follow(Run.current.ids[who], 2, lose_hidden=lose_hidden, no_way=self.cut_off)

    def beat(self, points, pause):
        self.patrol(points, pause=pause)

    def phase(self, layer):
        self.layer = layer

    def hide(self, stealth):
        self.stealth = stealth

    def detect(self, detection):
        self.detection = detection

    def pace(self, speed):
        self.speed = speed

    def look(self, radius):
        self.set_view(radius, radius + 3)

    def band(self, joins):
        (self.join_group if joins else self.leave_group)("band")

    def dress(self, costume):
        self.costume = costume

    def survey(self):
        seen = [self.sees(entity) for entity in Run.current.ids]
        self.note("survey", sorted(map(shown, self.nearby(Entity))), seen, self.watched)

    def scan(self):
        near = sorted(map(shown, self.nearby(Entity, self.view.reach)))
        found = [self.find(Entity, entity) is not None for entity in Run.current.ids]
        self.note("scan", near, found)

    def die(self):
        self.destroy()

    def note(self, hook, *details):
        if (tick := round(self.now * 20)) >= FIRST_TICK:
            Run.current.notes.append((tick, self.number, hook, self.position, *details))

    def trod(self, other: Mob | Hero):
        self.note("trap enter", *shown(other))

    def went(self, other: Mob | Hero):
        self.note("trap leave", Run.current.number(other.id), other.destroyed)

    def on_enter(self, other: Mob | Hero):
        self.note("enter", *shown(other))

    def on_leave(self, other: Mob | Hero):
        self.note("leave", Run.current.number(other.id), other.destroyed)

    def cut_off(self, target):
        self.note("no way", Run.current.number(target))

    def on_lost(self, target):
        self.note("lost", Run.current.number(target))

    def on_arrive(self):
        self.note("arrive")

    def on_blocked(self):
        self.note("blocked")

    def on_watched(self):
        self.note("watched")

    def on_unwatched(self):
        self.note("unwatched")

    def on_destroy(self):
        self.note("destroy")
        self.emit("boom")


def shown(other):
    return Run.current.number(other.id), other.position, other.velocity, other.costume


class Mob(Acting):
    first_view = View(12, 15)


class Hero(Acting, Player):
    pass


class Scripted(Game):
    def terrain(self, layer):
        return WALLS if (layer + Run.current.seed) % 2 else None

    def new_player(self, login):
        return Hero(at=(20, 280), number=int(login.name))


class WalledEverywhere(Scripted):
    @terrain_of("north", "crypt")
    def other_walls(self, layer):
        return self.terrain(layer)


def play(shards, seed, has_maps=False, sets_walls=False):
    """Every hook call and all that the clients were told, as sorted (tick, who, what, ...)."""
    run = Run(seed, has_maps, sets_walls)
    config = {"world": {"width": 300, "height": 300}, "view": {"radius": 20, "leave_radius": 24}}
    config["maps"] = MAPS if has_maps else {}
    game = WalledEverywhere if has_maps and sets_walls else Scripted
    world = World(game, shards=shards, config=config)
    run.ids += [world.spawn(Mob(at=(20, 280), number=number)) for number in range(MOBS)]
    clients = {number: world.join(str(number)) for number in range(MOBS, MOBS + PLAYERS)}
    run.ids += [client.id for client in clients.values()]
    assert world.tick < FIRST_TICK - 5
    world.step(FIRST_TICK + TICKS - world.tick)
    for who, client in clients.items():
        for frame in (frame for frame in client.frames if frame.tick >= FIRST_TICK):
            told = [("client " + event.name, event.entity) for event in frame.events]
            told += [("client destroyed", entity) for entity in frame.destroyed]
            run.notes += [(frame.tick, who, what, run.number(entity)) for what, entity in told]
    return sorted(run.notes, key=repr)
