from benchmarks.game import rig


def test_the_python_work_of_a_tick_does_not_grow_with_the_number_of_walkers():
    with rig(walkers=50) as few, rig(walkers=5000) as many:
        positions = many.region.table.positions
        before = positions.copy()

        assert many.python_calls() < few.python_calls() + 20
        assert (positions != before).any(axis=1).sum() == 5000


def test_wanderers_turn_and_are_stored_with_no_python_for_each():
    with rig(wanderers=200) as few, rig(wanderers=5000) as many:
        assert many.python_calls() < few.python_calls() + 20
        assert len(many.region.simulate(many.region.time.tick + 1, last=False).walkers) > 100


def test_followers_that_catch_up_on_every_tick_cost_python_only_when_they_are_stored():
    with rig(dogs=1000) as running:
        assert running.python_calls() < 3 * 1000  # each is stored on one tick in twenty
