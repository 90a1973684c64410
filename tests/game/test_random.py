"""Rolls follow from the world's seed."""

from copy import deepcopy
from random import Random

from tests.game.workshop import Shop, Thing, script


def rolls(first=lambda self: None, **options):
    """Those of three entities, on each of two ticks. `first` runs just before them."""
    world, rolled = Shop(1, **options), []
    things = [world.spawn(Thing(at=(10, 10))) for _ in range(3)]
    roll = script(lambda self: rolled.append(self.random.random()))

    def start(self):
        self.send(things[0], Thing.run, script(first))
        for thing in things:
            self.send(thing, Thing.run, roll)

    for count in (3, 6):
        world.have(things[0], start)
        world.until(lambda count=count: len(rolled) == count)
    return rolled


def test_the_same_seed_gives_the_same_rolls_and_no_two_are_alike():
    assert rolls() == rolls()
    assert len({*rolls(), *rolls(seed=1)}) == 12


def test_a_handler_that_seeds_the_generator_chooses_only_its_own_rolls():
    def seed(self):
        self.random.seed(7)
        assert deepcopy(self.random).random() == self.random.random() == Random(7).random()

    def restore(self):
        self.random.setstate(Random(7).getstate())

    assert len(set(rolls(seed))) == len(set(rolls(restore))) == 6
