from random import Random

from hypothesis import given
from hypothesis import strategies as st

from shard.entities.leg import Leg
from shard.entities.positions import walk
from shard.entities.table import OWNED, Table

coordinates = st.floats(0, 1e6)


@given(coordinates, coordinates, coordinates, coordinates, st.floats(0, 50), st.floats(0, 1e6))
def test_the_kernel_walks_a_leg_to_the_very_floats_that_python_does(x, y, to_x, to_y, speed, time):
    leg = Leg.standing(x, y, 3.0, 0.0).towards(to_x, to_y, speed, 1.0)
    table = Table()
    row = table.add(7, OWNED, leg, 0.0)
    walk(table, OWNED, time)

    assert tuple(table.positions[row]) == (*leg.at(time), 3.0)
    assert table.legs[row].item() == leg.as_of(time)


def test_states_survive_churn_in_bounded_memory():
    random, table, expected = Random(0), Table(), {}
    for step in range(5000):
        entity = random.randrange(100)
        if entity not in expected:
            table.add(entity, OWNED, Leg.standing(0, 0, 0, 0), 0.0)
        elif random.random() < 0.3:
            table.remove(table.row_of[entity])
            del expected[entity]
            continue
        expected[entity] = random.randbytes(random.randrange(150)), random.randbytes(step % 50)
        table.set_state(table.row_of[entity], expected[entity], step)
        if step % 10 == 0:
            table.end_tick()

    assert {entity: table.state(row) for entity, row in table.row_of.items()} == expected
    assert len(table.id) <= 128
    assert len(table.states) < 4 * 100 * 200
