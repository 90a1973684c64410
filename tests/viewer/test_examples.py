"""Each example, played to its goal with a mouse, a finger and keys, by what its page shows."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from benchmarks.dev_process import WORLDSHARD
from tests.viewer.pages import (
    PATIENCE_MS,
    PHONE,
    fact,
    join,
    open_command,
    run,
    until,
    wait_until_at,
)
from tests.viewer.worlds import dev_world

pytestmark = pytest.mark.long


def select(page, kind):
    """Goes through the entities on the screen with N, until one of that kind is selected."""
    title = page.locator("#selected-title")
    page.locator("#map").press("Escape")
    expect(title).to_be_hidden()
    until(
        page,
        lambda: title.is_visible() and title.text_content().startswith(kind),
        lambda: page.locator("#map").press("n"),
        pause_ms=300,
    )


def test_the_rpg_is_played_to_the_wardens_crown(visit, start_world):
    page = visit(start_world("rpg"))
    log = page.get_by_role("log")
    join(page, "ann")
    expect(log).to_contain_text("Your quest is the Warden's crown. Walk into the Portal")
    select(page, "Portal")
    page.get_by_role("button", name="Walk to it").click()
    expect(log).to_contain_text("Find the key in the middle room")

    select(page, "Loot")
    pick_up = open_command(page, "pick_up")
    expect(run(pick_up)).to_have_text("It is out of reach.")
    page.get_by_role("button", name="Walk to it").click()
    wait_until_at(page, (45, 30))
    expect(run(pick_up)).to_contain_text("key")

    # The door is in a wall, so the way to it ends on the floor beside it.
    select(page, "Door")
    page.get_by_role("button", name="Walk to it").click()
    wait_until_at(page, (49, 7.5))
    expect(run(open_command(page, "unlock"))).to_have_text("done")
    attack = open_command(page, "attack")
    select(page, "Warden")
    page.get_by_role("button", name="Walk to it").click()
    run(attack)
    # The Warden needs ten seconds to win and the hero four, so the blows come in bursts.
    until(
        page, lambda: "died" in log.text_content(), lambda: page.keyboard.type("\n" * 5, delay=99)
    )

    select(page, "Loot")
    page.get_by_role("button", name="Walk to it").click()
    pick_up = open_command(page, "pick_up")
    until(page, lambda: "your quest is done" in log.text_content(), lambda: run(pick_up), 300)
    expect(fact(page, "items")).to_contain_text("crown")
    expect(fact(page, "gold")).to_have_text("200")


def test_the_strategy_map_is_played_until_an_army_is_destroyed(visit, start_world):
    world = start_world("strategy", {"game": {"soldiers": 2}})
    red, blue = visit(world), visit(world, **PHONE)
    join(red, "red", team=1)
    join(blue, "blue", team=2)
    expect(red.get_by_role("log")).to_contain_text("Destroy the army of team 2")

    order = open_command(blue, "order")
    order.get_by_role("button", name="All your units").tap()
    expect(run(order, x=300, y=300)).to_have_text("done")

    recruit = open_command(red, "recruit")
    for _ in range(6):
        expect(run(recruit, kind="soldier")).to_have_text(re.compile(r"^\d+$"))
    order = open_command(red, "order")
    expect(red.locator("#in-view")).to_have_text("8")
    select(red, "Soldier")
    red.get_by_role("button", name="All like it").click()
    expect(order).to_contain_text("8 entities")
    # Zoomed out, the middle of the map is on the screen. Two clicks tell where.
    for _ in range(3):
        red.get_by_role("button", name="Zoom out").click()
    box = red.locator("#map").bounding_box()

    def choose(pixels):
        place = {"x": box["width"] / 2 + pixels, "y": box["height"] / 2 + pixels}
        red.locator("#map").click(position=place)
        return float(order.get_by_label("x", exact=True).input_value())

    near, far = choose(80), choose(120)
    assert choose(80 + 40 * (296 - near) / (far - near)) == pytest.approx(296, abs=3)
    expect(run(order)).to_have_text("done")

    for page in (red, blue):
        expect(page.get_by_role("log")).to_contain_text(
            "An army of team 2 has been destroyed.", timeout=2 * PATIENCE_MS
        )
    expect(fact(blue, "units")).to_have_text("[]")
    expect(red.locator("#log .stopped")).to_have_count(0)


def test_the_arena_is_played_to_a_knockout_on_its_own_page(visit, start_world):
    world = start_world("arena", {"game": {"bots": 0}})
    small = {"viewport": {"width": 640, "height": 480}}
    bob = visit(world, "play/?name=bob&at=20,4.1", **small)
    ann = visit(world, "play/?name=ann&at=10,12", **small)
    expect(ann.locator("#keys")).to_contain_text("Knock others down to score.")
    scores = ann.get_by_label("Scores")
    expect(scores).to_contain_text("bob: 0")

    # Bob stands by the top wall. Once Ann has run up to it, he is straight to her right.
    ann.keyboard.down("w")
    until(ann, lambda: "ann: 1" in scores.text_content(), lambda: ann.mouse.click(600, 240))
    ann.keyboard.up("w")
    expect(bob.get_by_label("Scores").locator("li").first).to_have_text("ann: 1")


def test_the_starter_game_is_played_on_a_phone(visit, tmp_path):
    subprocess.run([*WORLDSHARD, "new", tmp_path], check=True, capture_output=True)
    with dev_world(tmp_path, None) as world:
        page = visit(world, **PHONE)
        page.get_by_role("button", name="Join").tap()
        expect(page.locator("#command-list")).to_have_text(re.compile("Speak to all who see you"))
        box = page.locator("#map").bounding_box()
        page.locator("#map").tap(position={"x": box["width"] / 2 + 45, "y": box["height"] / 2})
        expect(page.get_by_role("log")).to_contain_text("You crossed from region 0 into region")
        page.get_by_label("Message").tap()
        page.keyboard.type("hello")
        page.get_by_role("button", name="Send").tap()
        expect(page.locator("#log .said")).to_contain_text("hello")
        page.goto("about:blank")
