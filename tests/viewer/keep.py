"""A game for the inspector's tests: a gate, rooms, a trap, an upper layer and a cellar."""

from worldshard import Entity, Game, Player, Terrain, command, owner, public, server, terrain_of

GATE = (190, 180), (210, 220)


class Guard(Entity):
    orders: str = server("hold the <b>gate</b>")

    def on_spawn(self):
        self.set_view(30)
        self.set_trap(20, self.notice)

    def notice(self, other: Player):
        pass


class Spy(Entity):
    def on_spawn(self):
        self.stealth = 1
        self.set_view(40)


class Owl(Entity):
    pass


class Visitor(Player):
    name: str = public("")
    gold: int = owner(7)
    grudge: str = server("a secret grudge")

    @command
    def open_gate(self):
        self.set_walls(*GATE, blocked=False)

    @command
    def descend(self):
        self.teleport(20, 20, map="cellar", instance="wine")


class Keep(Game):
    def terrain(self, layer):
        """Layer 0 has a wall from north to south, and layer 1 one from west to east."""
        cells = [
            [(row if layer else column) in (19, 20) for column in range(40)] for row in range(40)
        ]
        return Terrain(cells, cell=10)

    @terrain_of("cellar")
    def cellar(self, layer):
        return Terrain([[False] * 4] * 4, cell=10)

    def populate(self):
        self.spawn(Guard(at=(215, 200)))
        self.spawn(Spy(at=(170, 215)))
        self.spawn(Owl(at=(100, 100), layer=1))

    def new_player(self, login):
        return Visitor(at=(175, 200), name=login.name)
