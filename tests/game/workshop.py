"""A game whose entities run whatever a test hands them, and note what their hooks are told."""

from __future__ import annotations

from worldshard import (
    Entity,
    Game,
    Player,
    Refused,
    Service,
    Terrain,
    View,
    command,
    message,
    owner,
    public,
    server,
    team,
)
from worldshard.testing import World

SCRIPTS = []
BANNED = set()

WALLED = 5
"""A layer with a wall along x = 200, from y = 0 to y = 300."""
WALLS = Terrain([[column == 20 and row < 30 for column in range(40)] for row in range(40)], cell=10)

PENNED = 6
"""A layer with a closed pen, whose inside is from 190 to 220 both ways."""
PEN = Terrain(
    [[max(abs(column - 20), abs(row - 20)) == 2 for column in range(40)] for row in range(40)],
    cell=10,
)


def script(code):
    """The number under which a handler finds `code`, which takes the entity."""
    SCRIPTS.append(code)
    return len(SCRIPTS) - 1


class Scripted:
    log: list[str] = server([])

    @message
    def run(self, code: int):
        return SCRIPTS[code](self)

    def note(self, text: str):
        self.log.append(text)

    def resume(self, reply: int | str | None, code: int):
        return SCRIPTS[code](self, reply)

    def on_undelivered(self, message):
        self.note(f"undelivered {message.name} {dict(message.arguments)}")


class Thing(Scripted, Entity):
    speed = 20.0
    tags: list[str] = public([])
    plan: str = team("")
    secret: str = server("")

    def on_arrive(self):
        self.note("arrive {:g} {:g}".format(*self.position))

    def on_blocked(self):
        self.note("blocked {:.0f} {:.0f}".format(*self.position))

    def on_lost(self, target):
        self.note("lost")

    def cut_off(self, target):
        self.note(f"no way to {target}")

    def on_destroy(self):
        self.emit("gone")


class Sentry(Thing):
    first_view = View(20, 25)

    def on_enter(self, other: Avatar | Sentry):
        self.note(f"enter {other.id}")

    def on_leave(self, other: Avatar | Sentry):
        self.note(f"leave {other.id}{' destroyed' * other.destroyed}")

    def caught(self, other: Avatar):
        self.note(f"caught {other.id}")

    def freed(self, other: Avatar):
        self.note(f"freed {other.id}")


class Spark(Thing):
    """Runs the script whose number is its `secret` as it spawns."""

    def on_spawn(self):
        self.run(int(self.secret))


class Sleeper(Thing):
    def on_watched(self):
        self.note("watched")

    def on_unwatched(self):
        self.note("unwatched")


class Office(Scripted, Service):
    def on_spawn(self):
        self.note(f"opened {self.name}")


class Avatar(Scripted, Player):
    speed = 20.0
    plan: str = team("")
    diary: str = owner("")
    things_at_spawn: list[int] = server([])
    rooted: bool = server(False)

    @command
    def do(self, code: int):
        return SCRIPTS[code](self)

    def on_move(self, x, y):
        if self.rooted:
            raise Refused("you are rooted")
        self.move_to(x, y)

    def on_spawn(self):
        self.note("spawn")
        self.things_at_spawn = [thing.id for thing in self.nearby(Thing)]

    def change_layer(self):
        self.layer += 1

    def on_join(self):
        self.note("join")

    def on_disconnect(self):
        self.note(f"disconnect {self.connected}")

    def on_reconnect(self):
        self.note(f"reconnect {self.connected}")

    def on_logout(self):
        self.note("logout")


class Workshop(Game):
    def terrain(self, layer):
        return {WALLED: WALLS, PENNED: PEN}.get(layer)

    def admit(self, login):
        if login.name in BANNED:
            raise Refused("you are banned")

    def new_player(self, login):
        return Avatar(**login.options)


class Shop(World):
    """A map of 400 by 400. With four shards the borders meet at (200, 200)."""

    def __init__(self, shards, **options):
        config = {
            "world": {"width": 400, "height": 400},
            "view": {"radius": 30, "leave_radius": 35},
            "gateway": {"grace": 1},
        }
        super().__init__(Workshop, shards=shards, config=config, **options)

    def enter(self, name, x, y, **props):
        return self.join(name, {"at": [x, y], **props})

    def do(self, client, code):
        return client.call("do", code=script(code))

    def have(self, target, code):
        self.send(target, Scripted.run, script(code))

    def log(self, entity):
        return list(self.get(Scripted, entity).log)

    def walk(self, client, x, y):
        client.move_to(x, y)
        self.until(lambda: client.me.position == (x, y))


def setting(**props):
    def code(entity):
        for name, value in props.items():
            setattr(entity, name, value)

    return code
