"""Events that a game declares."""

from dataclasses import dataclass

import pytest

from shard.schema.events import DeclaredEvents
from worldshard import Game, GameError, Player, command, event
from worldshard.testing import World


@dataclass
class Item:
    name: str


@event
class HPGained:
    amount: float
    source: Item | None = None


@event(name="bye")
class Farewell:
    pass


class Subclass(Farewell):
    pass


class Hero(Player):
    @command
    def run(self, code: str) -> None:
        self.subscribe("news")
        self.join_group("party")
        exec(code)


class Events(Game):
    def new_player(self, login):
        return Hero(at=(10, 10))


@pytest.fixture
def world():
    return World(Events)


@pytest.mark.parametrize(
    "send", ["emit(", "emit_to_owner(", "emit_to_group('party', ", "publish('news', "]
)
def test_it_arrives_alike_as_an_instance_and_by_its_name(world, send):
    ann = world.join("ann")
    ann.call("run", code="")
    for what in "HPGained(3, Item('herb'))", "'hp_gained', amount=3", "Farewell()", "'other', a=1":
        ann.call("run", code=f"self.{send}{what})")
    world.step(5)
    assert [(e.name, e.fields) for e in ann.events] == [
        ("hp_gained", {"amount": 3.0, "source": {"name": "herb"}}),
        ("hp_gained", {"amount": 3.0, "source": None}),
        ("bye", {}),
        ("other", {"a": 1}),
    ]
    assert type(ann.events[1].fields["amount"]) is float


@pytest.mark.parametrize(
    ("what", "error"),
    [
        ("HPGained('3')", "event 'hp_gained' 'amount': input should be a valid number"),
        ("'hp_gained'", "'amount': field required"),
        ("'bye', to=1", "'to': extra inputs"),
        ("Farewell", r"as in Farewell\(\)"),
        ("Farewell(), to=1", "give all the fields to Farewell"),
        ("Item('herb')", "mark Item with @event"),
        ("Subclass()", "Subclass is not one of the game's events"),
    ],
)
def test_one_that_does_not_fit_fails_its_handler(world, what, error):
    with pytest.raises((TypeError, ValueError), match=error):
        world.join("ann").call("run", code=f"self.emit({what})")


def test_a_wrong_declaration_is_refused_when_the_game_loads():
    @event(name="bye")
    class Namesake:
        pass

    @event
    class Odd:
        what: object

    with pytest.raises(GameError, match="two events are named 'bye'"):
        DeclaredEvents([Farewell, Namesake])
    with pytest.raises(GameError, match=r"Odd\.what: object cannot be stored"):
        DeclaredEvents([Odd])
    with pytest.raises(GameError, match="above a class"):
        event("bye")


def test_an_event_that_was_a_dataclass_already_has_no_made_up_docstring():
    @event
    @dataclass(slots=True)
    class Drop:
        odds: int = 7

    @event
    @dataclass
    class Roll:
        """Roll(s) the dice."""

    assert [cls.__doc__ for cls in (Drop, Roll, Farewell)] == [None, "Roll(s) the dice.", None]
