import pytest

from gateway.protocol.limits import INPUT_WINDOW
from shard.messages.players import SNAPSHOT, CallInput, InputBatch, Inputs, LoggedIn, MoveInput
from tests.gateway.script import TICK


def test_lost_inputs_are_resent_until_a_frame_shows_them_applied(script):
    link = script.play()
    script.say(link, 4, 1, 3, 4.5)
    script.say(link, 5, 2, "say", {})
    assert script.take_items("batches") == [
        (0, InputBatch(7, 1, [MoveInput(1, 3, 4.5), CallInput(2, "say", b"\x80")]))
    ]
    script.frame(11, 10, applied=1)
    script.wait(4 * TICK)
    assert script.take_runs() == [(0, [2])]
    script.frame(12, 11, applied=2)
    script.wait(1)
    assert script.take_runs() == []


def test_inputs_follow_a_handoff_without_waiting_for_the_timer(script):
    link = script.play()
    script.say(link, 5, 1, "say", {})
    assert script.take_runs() == [(0, [1])]
    script.frame(11, 10, region=1)
    assert script.take_runs() == [(1, [1])]


def test_busy_clients_do_not_mean_a_batch_each(script):
    links = [script.play(entity=entity) for entity in range(10)]
    for number in range(1, 11):
        for link in links:
            script.say(link, 4, number, 0, 0)
            script.wait(TICK / 100)
    batches = script.take(Inputs)
    assert len(batches) <= 6
    latest = {run.entity: len(run.inputs) for _, batch in batches for run in batch.batches}
    assert latest == dict.fromkeys(range(10), 10)


def test_input_sent_before_the_welcome_is_not_lost(script):
    link, login = script.hello()
    script.say(link, 4, 1, 0, 0)
    script.from_store(LoggedIn(login.nonce, 7, 1, 1, 2))
    script.frame(10, SNAPSHOT, region=2)
    assert script.take_runs() == [(2, [1])]


def test_input_just_before_a_bye_is_not_lost(script):
    link = script.play()
    script.say(link, 5, 1, "say", {})
    script.say(link, 7)
    assert script.take_runs() == [(0, [1])]


def test_ack_reaches_the_region_without_an_input(script):
    link = script.play()
    script.say(link, 6, 5)
    assert script.take_items("batches") == [(0, InputBatch(7, 1, [], 5))]
    script.say(link, 6, 4)
    assert script.take_runs() == []


@pytest.mark.parametrize("numbers", [[0], [2], [1, 1], [1, 3], [1, 2, 1]])
def test_input_out_of_order_is_refused(script, numbers):
    link = script.play()
    for number in numbers:
        script.say(link, 4, number, 0, 0)
    assert link.goodbye == "bad_message"


def test_resumed_client_may_repeat_what_was_applied(script):
    link = script.play(resume=[7, bytes(16)], applied=41)
    for number in (40, 41, 42):
        script.say(link, 5, number, "say", {})
    assert (script.take_runs(), link.goodbye) == ([(0, [42])], None)


def test_walk_lost_in_a_region_crash_is_sent_again_and_play_goes_on(script):
    link = script.play()
    script.say(link, 5, 1, "say", {})
    script.say(link, 4, 2, 1, 1)
    script.say(link, 4, 3, 9, 9)
    script.take_runs()
    script.frame(11, 10, applied=3)
    script.frame(30, SNAPSHOT, applied=1)
    assert script.take_runs() == [(0, [3])]
    script.say(link, 5, 4, "say", {})
    assert (script.take_runs(), link.goodbye) == ([(0, [3, 4])], None)


def test_flood_of_inputs_is_not_buffered(script):
    link = script.play()
    for number in range(1, INPUT_WINDOW + 1):
        script.say(link, 4, number, 0, 0)
    assert link.goodbye is None
    for number in range(INPUT_WINDOW + 1, INPUT_WINDOW + 3):
        script.say(link, 4, number, 0, 0)
    assert link.goodbye == "too_fast"


def test_large_calls_go_a_few_at_a_time_and_none_is_left_behind(script):
    link = script.play()
    for number in range(1, 9):
        script.say(link, 5, number, "say", {"text": "x" * 8000})
    assert script.take_runs() == [(0, [1, 2, 3, 4, 5])]
    script.frame(11, 10, applied=5)
    assert script.take_runs() == [(0, [6, 7, 8])]
