from gateway.sessions import Policy
from tests.gateway.script import Script


def forwarded(script):
    return max((numbers[-1] for _, numbers in script.take_runs() if numbers), default=0)


def test_a_client_that_keeps_to_the_window_is_slowed_and_loses_nothing():
    script = Script(Policy(messages_per_second=20))
    link = script.play()
    script.wait(1)
    for number in range(1, 101):
        script.say(link, 4, number, 1, 1)
    assert forwarded(script) == 20
    script.wait(2)
    assert 58 <= forwarded(script) <= 61
    script.wait(3)
    assert (forwarded(script), link.goodbye) == (100, None)


def test_a_flood_of_anything_is_refused_at_once_and_alone():
    script = Script(Policy())
    flooder, other = script.play(), script.play(entity=8, name="bob")
    for _ in range(500):
        script.say(flooder, 6, 0)
    assert (flooder.goodbye, other.goodbye) == ("too_fast", None)


def test_long_messages_use_the_rate_up_faster():
    script = Script(Policy())
    link = script.play()
    for number in range(1, 9):
        script.say(link, 5, number, "say", {"text": "x" * 8000})
    assert forwarded(script) == 4


def test_a_bad_message_that_had_to_wait_is_still_refused():
    script = Script(Policy(messages_per_second=20))
    link = script.play()
    for _ in range(25):
        script.say(link, 10, 0)
    script.say(link, 99)
    script.wait(1)
    assert link.goodbye == "bad_message"


def test_a_ping_is_answered_unless_the_buffer_is_full(script):
    link = script.play()
    script.say(link, 9, 41)
    script.sessions.pause(link, script.now)
    script.say(link, 9, 42)
    assert link.messages[-1] == [10, 41]
