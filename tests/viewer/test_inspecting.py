"""What Inspect shows beside dots, and who may see it."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from benchmarks.gateway_harness.certificates import write_certificate
from tests.viewer.pages import fact, join, own_id, send

pytestmark = pytest.mark.long

KEEP = Path(__file__).with_name("keep.py")
ROOMS = '[[room]]\nname = "tower"\nrectangle = [40, 260, 140, 360]\n'
COLOUR_NEAR = """([x, y, [cx, cy], side, colour, wanted]) => {
  const canvas = document.getElementById("map");
  const { width, height } = canvas;
  const scale = Math.min(...[width, height].map((n) => n - Math.min(0.16 * n, 112))) / side;
  const [left, top] = [width / 2 + (x - cx) * scale - 2, height / 2 + (y - cy) * scale - 2];
  const { data } = canvas.getContext("2d").getImageData(left, top, 5, 5);
  const pixels = Array.from({ length: 25 }, (_, at) => [...data.subarray(4 * at, 4 * at + 3)]);
  const tests = {
    wall: (pixel) => [86, 99, 125].every((part, at) => Math.abs(pixel[at] - part) < 14),
    room: ([red, , blue]) => red > 45 && blue > red + 25,
    trap: ([red, , blue]) => red > blue + 10,
  };
  return pixels.some(tests[colour]) === wanted;
}"""


@pytest.fixture
def start_keep(start_world, tmp_path):
    (rooms := tmp_path / "rooms.toml").write_text(ROOMS)
    cellar = {"width": 40, "height": 40, "instanced": True}
    view = {"radius": 50, "leave_radius": 55, "terrain_radius": 60, "rooms": str(rooms)}
    return lambda **more: start_world(
        KEEP, settings={"maps": {"cellar": cellar}, "view": view, **more}
    )


def expect_drawn(page, what, point, wanted=True, centre=(200, 200), side=400):
    """Waits for the colour of a wall, a room or a trap, on a map that shows that square."""
    page.wait_for_function(COLOUR_NEAR, arg=[*point, centre, side, what, wanted])


def find(page, text):
    page.get_by_label("Player's name or entity's id").fill(text)
    page.get_by_role("button", name="Find", exact=True).click()


def value(page, term):
    return fact(page, term, "#map-panel")


def test_walls_rooms_and_traps_are_drawn_for_the_chosen_layer_and_a_gate_opens(visit, start_keep):
    world = start_keep()
    admin, ann = visit(world, "#inspect"), visit(world)
    expect_drawn(admin, "wall", (195, 190))
    expect_drawn(admin, "room", (140, 330))
    expect_drawn(admin, "trap", (229.1, 214.1))
    expect_drawn(admin, "wall", (60, 195), wanted=False)

    join(ann, "ann")
    expect_drawn(ann, "wall", (195, 190), centre=(175, 200), side=121)
    send(ann, "/open_gate")
    expect_drawn(admin, "wall", (195, 190), wanted=False)
    expect_drawn(ann, "wall", (195, 190), wanted=False, centre=(175, 200), side=121)
    expect_drawn(admin, "wall", (195, 100))

    for wanted in (False, True):
        admin.get_by_label("Draw traps").set_checked(wanted)
        expect_drawn(admin, "trap", (229.1, 214.1), wanted)

    admin.locator("#chosen-layer").select_option("1")
    expect_drawn(admin, "wall", (60, 195))
    expect_drawn(admin, "wall", (195, 100), wanted=False)
    expect_drawn(admin, "trap", (229.1, 214.1), wanted=False)
    expect(fact(admin, "Drawing", "#world-facts")).to_contain_text("1 dots")


def test_a_player_is_found_shown_in_full_and_followed_until_it_logs_out(visit, start_keep):
    world = start_keep()
    admin, ann = visit(world, "#inspect"), visit(world)
    find(admin, "ann")
    expect(admin.locator("#search-outcome")).to_contain_text("No player is named “ann”.")
    join(ann, "ann")
    find(admin, "ann")
    expect(admin.locator("#selected-id")).to_have_text(str(own_id(ann)))
    expect(value(admin, "grudge")).to_have_text("a secret grudge")
    expect(admin.locator("#sees button")).to_have_text([re.compile(r"Guard \d+")])
    expect(admin.locator("#seen-by button")).to_have_text([re.compile(r"Spy \d+")])

    admin.locator("#sees button").click()  # which another region runs
    expect(value(admin, "orders")).to_have_text("hold the <b>gate</b>")
    expect(admin.locator("#seen-by button")).to_have_text([re.compile(r"Visitor \d+")])
    admin.locator("#seen-by button").click()
    expect(admin.locator("#selected-title")).to_have_text("ann")
    send(ann, "/descend")
    expect(admin.locator("#chosen-instance")).to_have_value("wine")
    expect(admin.locator("#sees-title")).to_have_text("Sees 0")

    ann.get_by_role("button", name="Leave").click()
    expect(admin.locator("#selected-absence")).to_contain_text("logged out")
    admin.locator("#chosen-map").select_option("main")
    find(admin, "ann")
    expect(admin.locator("#search-results button")).to_have_text(["ann, guest, offline"])
    expect(admin.locator("#chosen-map")).to_have_value("cellar")
    expect(value(admin, "Position")).to_have_text("20.0, 20.0")
    find(admin, "987654321")
    expect(admin.locator("#selected-absence")).to_contain_text("It is gone")


def test_an_outage_asks_for_no_token_and_ends_by_itself(visit, start_keep):
    sockets, is_down = [], [True]

    def line(socket):
        if is_down:
            socket.close()
        else:
            sockets.append(socket)
            socket.connect_to_server()

    page = visit(start_keep(), "#inspect", lambda p: p.route_web_socket(re.compile("^ws:"), line))
    for _ in range(2):  # before its first connection, and after one
        expect(page.locator("#status")).to_have_text("World unreachable", timeout=60_000)
        expect(page.get_by_text("This page keeps trying")).to_be_visible()
        expect(page.get_by_label("Admin token")).to_be_hidden()
        is_down.clear()
        expect(page.locator("#status")).to_have_text("Connected")
        expect(page.locator("#outage")).to_be_hidden()
        expect_drawn(page, "wall", (195, 190))
        is_down.append(True)
        sockets.pop().close()


def test_over_tls_a_token_plays_and_only_an_admins_inspects(visit, start_keep, tmp_path):
    chain, key = write_certificate(tmp_path)
    (secret := tmp_path / "secret").write_text("a secret of thirty-two bytes or more")
    # A world behind a proxy is not local, though it listens on loopback alone.
    gateway = {"tls_certificate": str(chain), "tls_key": str(key), "trusted_proxies": ["127.0.0.2"]}
    world = start_keep(gateway=gateway, auth={"secret_file": str(secret)})
    token, admins = (
        world.run("token", *who).stdout.strip() for who in (["ann"], ["root", "--admin"])
    )
    site, received = SimpleNamespace(url=world.url.replace("ws:", "wss:")), []

    def record(page):
        page.on("websocket", lambda socket: socket.on("framereceived", received.append))

    def offer(page, given):
        page.get_by_role("link", name="Inspect").click()
        page.get_by_label("Admin token").fill(given)
        page.get_by_label("Admin token").press("Enter")

    ann = visit(site, prepare=record, ignore_https_errors=True)
    assert ann.url.startswith("https://")
    ann.get_by_role("button", name="Join", exact=True).click()
    expect(ann.locator("#join-problem")).to_contain_text("takes no guests")
    if not (field := ann.get_by_label("Token, in place of a name")).is_visible():
        ann.get_by_text("Token and options").click()
    field.fill(token)
    ann.get_by_role("button", name="Join", exact=True).click()
    expect(ann.locator("#me")).to_have_text("ann")
    expect_drawn(ann, "wall", (195, 190), centre=(175, 200), side=121)  # as its client is sent
    expect_drawn(ann, "trap", (229.1, 214.1), wanted=False, centre=(175, 200), side=121)
    offer(ann, token)
    expect(ann.locator("#status")).to_have_text("Refused")
    expect(ann.locator("#unlock-problem")).to_contain_text("worldshard:admin")

    admin = visit(site, "#inspect", ignore_https_errors=True)
    expect(admin.locator("#status")).to_have_text("Needs a token")
    offer(admin, admins)
    find(admin, "ann")
    expect(admin.locator("#search-results button")).to_have_text(["ann, account, online"])
    expect(value(admin, "grudge")).to_have_text("a secret grudge")
    expect(admin.locator("#seen-by button")).to_have_text([re.compile(r"Spy \d+")])
    assert admins not in admin.url

    sent_to_ann = b"".join(received)
    assert b"Guard" in sent_to_ann
    for hidden in (b"grudge", b"orders", b"Spy", b"Owl", b"tower"):
        assert hidden not in sent_to_ann
        assert hidden.decode() not in ann.locator("body").text_content()
