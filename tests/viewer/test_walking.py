"""What the page says of a move that the game refuses, and that it says nothing of a good one."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.viewer.links import Link
from tests.viewer.pages import (
    click_beside,
    fact,
    join,
    open_command,
    run,
    send,
    until,
    wait_until_at,
)

pytestmark = pytest.mark.long

WORKSHOP = Path(__file__).with_name("workshop.py")
WATCH_LINES = """() => {
  const context = document.getElementById("map").getContext("2d");
  const stroke = context.stroke.bind(context);
  context.stroke = (...path) => {
    const isWalkLine = context.strokeStyle === "rgba(255, 255, 255, 0.314)";
    if (isWalkLine) window.lineDrawnAt = performance.now();
    stroke(...path);
  };
}"""


def walk(page, gait, speed=30):
    form = open_command(page, "walk")
    form.get_by_label("Give speed").check()
    expect(run(form, gait=gait, speed=speed)).to_have_text("done")


@pytest.mark.parametrize(
    ("view", "at_wall", "in_wall"),
    [
        ({}, "a wall or the game stopped you", "no way leads there"),
        ({"terrain_radius": 60}, "a wall is in the way", "it is inside a wall"),
    ],
    ids=["walls unknown", "walls known"],
)
def test_a_move_that_fails_says_why_and_loses_its_line(visit, start_world, view, at_wall, in_wall):
    page = visit(start_world(WORKSHOP, {"view": view}))
    page.evaluate(WATCH_LINES)
    join(page, "ann")
    notice = page.locator("#walk-notice")
    for gait, speed, offset, words in [
        ("deaf", 30, (0, 30), "You did not go there: the game ignored the move"),
        ("around", 30, (20, 0), in_wall),
        ("straight", 30, (40, 0), f"short of the point: {at_wall}."),
        ("straight", 0, (-20, 20), "You did not go there"),
    ]:
        walk(page, gait, speed)
        click_beside(page, *offset)
        expect(notice).to_contain_text(words)
        expect(notice).to_be_in_viewport()
        page.wait_for_function("() => performance.now() - window.lineDrawnAt > 300")
    expect(page.locator("#log .stopped")).to_have_count(4)


def test_a_slow_link_a_stall_and_a_way_round_a_wall_raise_no_alarm(visit, start_world):
    with Link(start_world(WORKSHOP), round_trip=1.0) as link:
        page = visit(link, allowed="WebSocket")
        join(page, "ann")
        walk(page, "around")
        click_beside(page, 40, 0)
        wait_until_at(page, (85, 45))
        with link.stalled():
            click_beside(page, 0, -20)
            page.wait_for_timeout(1500)  # Long enough for an alarm that went by the clock.
            link.cut()
            expect(page.locator("#status")).to_have_text("Reconnecting…")
        expect(page.locator("#log")).to_contain_text("Reconnected.")
        wait_until_at(page, (85, 25), within=2)
        walk(page, "around")  # A round trip more, in which an alarm would have come.
        expect(page.locator("#log .stopped")).to_have_count(0)
        page.goto("about:blank")


def test_a_border_that_moves_past_a_player_is_no_crossing(visit, start_world):
    world = start_world("demo", {"cluster": {"shards": 2}})
    pages = visit(world), visit(world)
    regions = [fact(page, "Region", "#facts") for page in pages]
    for number, at in enumerate([10, 390]):
        join(pages[number], f"player {number}", at=[at, at])
        expect(regions[number]).to_have_text(str(number))
    assert world.run("scale", 1).returncode == 0
    until(pages[0], lambda: regions[0].text_content() == regions[1].text_content())
    for page in pages:
        send(page, "still here")
        expect(page.locator("#log .said")).to_contain_text("still here")
        expect(page.locator("#log")).not_to_contain_text("You crossed")
