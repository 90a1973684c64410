from types import SimpleNamespace

from gateway.bots import BotReport
from gateway.bots.bot import Bot
from tests.cluster.simulation.worlds import World


def test_a_bot_counts_and_places_itself_as_a_full_client_does():
    world, report = World(4, runners=120, checked=False), BotReport()
    ann = world.connect("ann", {"at": [190, 190]})
    bot = Bot("ws://127.0.0.1:1", report, None, name="ann")
    bot._connection._socket = SimpleNamespace(is_open=False)
    ann.on_bytes = bot._connection.on_message
    for goal in (230, 230), (170, 230), (170, 170):
        ann.move_to(*goal)
        for _ in range(40):
            world.step()
            assert not ann.frames or bot.position == ann.me.position

    assert report.frames == len(ann.frames) - 1
    assert report.enters == sum(len(frame.entered) for frame in ann.frames) > 10
    assert report.leaves == sum(len(frame.left) for frame in ann.frames) > 10
