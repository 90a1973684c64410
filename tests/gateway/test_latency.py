import pytest

from gateway.protocol.messages import ACK, MOVE
from tests.gateway.script import Script


def test_one_input_at_a_time_is_timed_to_the_frame_that_applies_it():
    script = Script()
    link, latency = script.play(), script.sessions.stats.latency
    script.say(link, MOVE, 1, 1.0, 1.0)
    script.wait(0.02)
    script.say(link, MOVE, 2, 2.0, 2.0)
    script.frame(11, 10)
    assert sum(latency.counts) == 0
    script.wait(0.04)
    script.frame(12, 11, applied=1)
    script.say(link, ACK, 1)
    script.frame(13, 12, applied=2)
    assert (sum(latency.counts), latency.sum) == (1, pytest.approx(0.06))

    script.say(link, MOVE, 3, 3.0, 3.0)
    script.frame(15, 14, applied=3)  # early, so the client does not have it yet
    script.wait(0.03)
    script.frame(14, 13, applied=2)
    assert (sum(latency.counts), latency.sum) == (2, pytest.approx(0.09))
