"""The viewer in Chromium, on a real world."""

import re
import shutil
from pathlib import Path

import msgpack
import pytest
from playwright.sync_api import expect

from tests.gateway.frames import frame, state
from tests.system.world import wait_for
from tests.viewer.browsers import chromium, watched_pages
from tests.viewer.pages import ask_to_join, send

MARKUP_NAME = "<img src=x onerror=alert(1)>"
MARKUP_TEXT = "<b>hello</b> &amp; <script>alert(2)</script>"
WATCH_SPEECH = """() => {
  const context = document.getElementById("map").getContext("2d");
  const fillText = context.fillText.bind(context);
  context.fillText = (words, x, y) => {
    const above = () => String(context.getImageData(x - 30, y - 80, 60, 60).data);
    const before = words.startsWith("Z") && above();
    fillText(words, x, y);
    if (before) document.body.dataset.spilled = above() !== before;
  };
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, world):
    with watched_pages(browser) as open_page:
        yield lambda gateway=0, **settings: open_page(world.urls[gateway], **settings)
    wait_for(lambda: world.total("players") == 0)


def fact(page, term, within="aside"):
    return page.locator(f"{within} dt:text-is('{term}') + dd")


def test_a_player_walks_over_a_border_and_reads_markup_as_text(visit):
    ann = visit(viewport={"width": 900, "height": 600})
    ask_to_join(ann, "ann in a browser", at=[197, 100])
    expect(fact(ann, "Region")).to_have_text("0")
    box = ann.locator("#map").bounding_box()
    beside = {"x": box["width"] / 2 + 40, "y": box["height"] / 2}
    ann.locator("#map").click(position=beside, button="right")  # even if an NPC stands there
    ann.get_by_role("button", name="Walk there").click()
    expect(ann.get_by_role("log")).to_contain_text("You crossed from region 0 into region 2.")
    expect(fact(ann, "Position")).to_have_text(re.compile(r"^2\d\d\.\d, (99|100)\.\d$"))

    bob = visit(gateway=1, viewport={"width": 360, "height": 640}, has_touch=True)
    ask_to_join(bob, MARKUP_NAME, at=[190, 100])
    send(bob, MARKUP_TEXT)
    expect(ann.locator("#log .said bdi")).to_have_text([MARKUP_NAME, MARKUP_TEXT])
    expect(bob.locator("#me")).to_have_text(MARKUP_NAME)
    for page in (ann, bob):
        expect(page.locator(":is(#me, #log, #props) :is(img, b, script)")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    send(bob, f"/give to={fact(ann, 'Entity').inner_text().split()[-1]} amount=5")
    expect(fact(ann, "gold")).to_have_text("1005")
    send(bob, '/give {"to": 1, "amount": 5000}')
    expect(bob.locator("#log .failed")).to_have_text("You have only 995 gold.")


def test_the_inspector_shows_each_region_and_the_entity_under_the_pointer(visit):
    page = visit(viewport={"width": 900, "height": 600})
    ask_to_join(page, "inspected", at=[-1, 0])
    expect(page.get_by_role("alert")).to_contain_text("within the map")
    expect(page.get_by_role("status")).to_have_text("Refused")
    ask_to_join(page, "inspected", at=[100, 300])
    expect(page.get_by_role("status")).to_have_text("Connected")

    page.get_by_role("link", name="Inspect").click()
    expect(page.locator("#regions tr:not(.silent) button")).to_have_text(["0", "1", "2", "3"])
    expect(fact(page, "Entities")).to_have_text("41")
    page.get_by_role("button", name="Zoom to region 1").click()
    page.locator("#map").hover()
    expect(page.locator("#tooltip")).to_contain_text("a player")
    expect(fact(page, "Position", "#tooltip")).to_have_text("100.0, 300.0")
    expect(fact(page, "Run by", "#tooltip")).to_have_text("region 1")


def test_a_refused_inspector_asks_for_a_token_and_keeps_it_out_of_the_url(visit):
    def guarded_gateway(socket):
        def answer(data):
            if msgpack.unpackb(data) == [3, 2, {"inspect": True, "token": "admin.token"}]:
                socket.send(msgpack.packb([11, "guarded", 20, 90, 90, [[5, 0, 0, 90, 90]]]))
            elif msgpack.unpackb(data)[0] == 3:
                socket.send(msgpack.packb([2, "unauthorized", "admins only"]))

        socket.on_message(answer)

    page = visit(prepare=lambda page: page.route_web_socket(re.compile("^ws:"), guarded_gateway))
    page.get_by_role("link", name="Inspect").click()
    expect(page.get_by_role("status")).to_have_text("Needs a token")
    expect(page.get_by_role("alert")).to_have_text("Admins only.")
    page.get_by_label("Admin token").fill("admin.token")
    page.get_by_label("Admin token").press("Enter")
    expect(page.locator("#regions tr.silent button")).to_have_text(["5"])
    assert page.url.endswith("/#inspect")


def test_stacked_marks_stay_in_their_bubble_and_a_kick_is_explained(visit):
    sockets = []

    def scripted_gateway(socket):
        def answer(data):
            if (message := msgpack.unpackb(data))[0] == 3 and "name" in message[2]:
                sockets.append(socket)
                socket.send(msgpack.packb([1, 7, bytes(16), 20, 90, 90, 10]))
                socket.send(frame(1, snapshot=True, states=[state(7, 45, 45)]))
            elif message[0] == 9:
                socket.send(msgpack.packb([10, message[1]]))

        socket.on_message(answer)

    page = visit(prepare=lambda page: page.route_web_socket(re.compile("^ws:"), scripted_gateway))
    page.evaluate(WATCH_SPEECH)
    ask_to_join(page, "ann", at=[45, 45])
    expect(page.get_by_role("status")).to_have_text("Connected")
    sockets[0].send(frame(2, events=[[7, "say", {"text": "Z" + "\u030d\u0316" * 15}]]))
    expect(page.locator("body")).to_have_attribute("data-spilled", "false")
    sockets[0].send(msgpack.packb([2, "kicked", "be kind"]))
    expect(page.get_by_role("alert")).to_have_text("You were removed from the world. Be kind.")


def on_screen(page, point, centre, size):
    """Where the viewer draws a point, when it shows an area of that size with its margin."""
    box = page.locator("#map").bounding_box()
    sides = box["width"], box["height"]
    scale = min((side - min(0.16 * side, 112)) / n for side, n in zip(sides, size, strict=True))
    return {"xy"[n]: sides[n] / 2 + (point[n] - centre[n]) * scale for n in range(2)}


@pytest.mark.long
class TestTheRpg:
    @pytest.fixture
    def world(self, new_world):
        world = new_world(shards=2, radius="40\nleave_radius = 50")
        shutil.copytree(
            Path(__file__).parents[2] / "examples" / "rpg",
            world.folder,
            ignore=shutil.ignore_patterns("world.toml", "state"),
            dirs_exist_ok=True,
        )
        world.edit('"demo"', '"rpg.py"')
        dungeon = 'width = 80\nheight = 40\ninstanced = true\nrooms = "dungeon.toml"'
        world.edit("npcs = 0", f"wolves = 12\n[maps.dungeon]\n{dungeon}")
        world.run("up", "--detach")
        return world

    def test_a_player_enters_a_dungeon_and_the_inspector_finds_it_there(self, visit):
        page = visit(viewport={"width": 1000, "height": 640})
        page.get_by_role("link", name="Inspect").click()
        page.locator("#chosen-map").select_option("dungeon")
        expect(page.locator("#zone-note")).to_have_text("No instance is open.")

        page.get_by_role("link", name="Play").click()
        page.get_by_role("button", name="Join").click()
        expect(fact(page, "Map", "#facts")).to_have_text("main, 400 \u00d7 400")
        portal = on_screen(page, (200, 100), centre=(180, 120), size=(110, 110))
        page.locator("#map").click(position=portal)
        page.get_by_role("button", name="Walk to it").click()
        expect(fact(page, "Map", "#facts")).to_have_text("dungeon, 80 \u00d7 40")
        party = f"party {fact(page, 'Entity').inner_text().split()[-1]}"
        expect(fact(page, "Instance")).to_have_text(party)
        expect(page.get_by_role("log")).to_contain_text(f"You entered dungeon, instance {party}.")

        page.get_by_role("link", name="Inspect").click()
        expect(page.locator("#chosen-instance")).to_have_value(party)
        expect(page.locator("#zone-note")).to_contain_text("Players: 1.")
        page.locator("#map").hover(position=on_screen(page, (15, 20), (40, 20), (80, 40)))
        expect(page.locator("#tooltip")).to_contain_text("a player")
        expect(fact(page, "Position", "#tooltip")).to_have_text("15.0, 20.0")

        page.locator("#chosen-map").select_option("main")
        expect(page.locator("#zone-note")).to_contain_text("Players: 0.")
        expect(page.locator("#chosen-instance")).to_be_hidden()
