import pytest

from shard.clock import WorldClock


def test_the_clock_settles_on_its_quickest_answer():
    clock = WorldClock(tick_rate=20)
    for asked, answered in [(100.0, 100.4), (101.0, 101.002), (102.0, 102.3)]:
        clock.observe(world_time=asked + 0.001 - 90, asked=asked, answered=answered)

    assert clock.start_of(400) == pytest.approx(110, abs=0.0011)
    assert clock.tick_at(102.31) == 246


def test_a_fast_local_clock_is_slewed_back_in_small_steps():
    clock = WorldClock(tick_rate=20)
    clock.observe(10.0, 10.0, 10.0)
    starts = []
    for now in (tick / 20 for tick in range(201, 231)):
        clock.observe(now - 0.1, now, now)
        starts.append(clock.start_of(1000))

    assert starts[0] == pytest.approx(50.005)
    assert starts[-1] == pytest.approx(50.1)


def test_a_jump_of_the_local_clock_is_not_believed_and_is_undone_by_one_answer():
    clock = WorldClock(tick_rate=20)
    clock.observe(10.0, 10.0, 10.0)
    assert clock.tick_at(3610.05) <= 206

    clock.observe(10.05, 3610.05, 3610.05)
    assert clock.start_of(207) == pytest.approx(3610.35)


def test_a_jump_just_after_a_longer_one_is_undone_too():
    clock = WorldClock(tick_rate=20)
    for world_time, ahead in (10.0, 0), (10.05, 1700), (10.1, 2800):
        clock.observe(world_time, world_time + ahead, world_time + ahead)

    assert clock.start_of(207) == pytest.approx(2810.35)


def test_a_slow_answer_undoes_a_jump_only_as_far_as_it_proves_and_a_prompt_one_does_the_rest():
    clock = WorldClock(tick_rate=20)
    clock.observe(10.0, 10.0, 10.0)
    for asked in (12.0, 12.3, 12.6, 12.9, 13.2):  # 2 s ahead, and each first request is lost
        clock.observe(asked - 2 + 0.25, asked, asked + 0.25)
        assert clock.start_of(400) == pytest.approx(22 - 0.25)

    clock.observe(11.5, 13.5, 13.5)
    assert clock.start_of(400) == pytest.approx(22)


def test_a_long_pause_is_skipped_once_the_store_confirms_it():
    clock = WorldClock(tick_rate=20)
    clock.observe(10.0, 10.0, 10.0)
    clock.observe(70.0, 70.0, 70.0)

    assert clock.tick_at(70.01) == 1400
