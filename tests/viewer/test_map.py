"""The viewer's map: telling entities apart, selecting them, the camera, and small screens."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.viewer.pages import PHONE, fact, join, send
from tests.viewer.yard import LETTER

pytestmark = pytest.mark.long

YARD = Path(__file__).with_name("yard.py"), {"view": {"radius": 40, "leave_radius": 50}}
OWN, ALLIED, ENEMY, CHEST = (100, 80), (80, 100), (120, 100), (100, 100)

IS_BRIGHT = """([x, y, wanted]) => {
  const pixel = document.getElementById("map").getContext("2d").getImageData(x, y, 1, 1).data;
  return Math.max(...pixel.slice(0, 3)) > 130 === wanted;
}"""
# Keeps the box of each text in the last whole picture.
WATCH_TEXTS = """() => {
  const context = document.getElementById("map").getContext("2d");
  const [fillText, setTransform] = [context.fillText, context.setTransform];
  let texts = {};
  context.setTransform = (...matrix) => {
    [window.texts, texts] = [texts, {}];
    setTransform.apply(context, matrix);
  };
  context.fillText = (text, x, y) => {
    const size = context.measureText(text);
    texts[text] = [
      x - size.actualBoundingBoxLeft, y - size.actualBoundingBoxAscent,
      x + size.actualBoundingBoxRight, y + size.actualBoundingBoxDescent,
    ];
    fillText.call(context, text, x, y);
  };
}"""
CUT_OFF = """() => [...document.querySelectorAll("body *")]
  .filter((node) => node.checkVisibility() && !node.closest("#tooltip"))
  .filter((node) => {
    const { left, right, width } = node.getBoundingClientRect();
    return width > 0 && (left < -0.5 || right > innerWidth + 0.5);
  })
  .map((node) => node.outerHTML.slice(0, 80))"""


def place(page, point, centre=(100, 100), side=110):
    """Where a point is on the canvas, when that shows a square with its margin."""
    box = page.locator("#map").bounding_box()
    sides = box["width"], box["height"]
    scale = min(length - min(0.16 * length, 112) for length in sides) / side
    return {"xy"[n]: sides[n] / 2 + (point[n] - centre[n]) * scale for n in range(2)}


def expect_pixel(page, point, right=0, down=0, *, bright):
    at = place(page, point)
    page.wait_for_function(IS_BRIGHT, arg=[at["x"] + right, at["y"] + down, bright])


def counted(page, name):
    return page.locator(f"#legend li:has(bdi:text-is('{name}')) data")


def value(page, name):
    return fact(page, name, "#selection")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def swipe(page, *fingers):
    """Moves each finger from one offset from the map's middle to another."""
    box, devtools = page.locator("#map").bounding_box(), page.context.new_cdp_session(page)
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for kind, share in (("touchStart", 0), ("touchMove", 0.5), ("touchMove", 1)):
        points = [
            {"xy"[n]: middle[n] + start[n] + share * (end[n] - start[n]) for n in range(2)}
            for start, end in fingers
        ]
        devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_kinds_teams_and_layers_are_told_apart_counted_and_filtered(start_world, visit):
    page = visit(start_world(*YARD))
    join(page, "ann")
    send(page, "/hire")
    for name, count in {"Yours": 2, "Allied": 1, "Enemy": 2, "Guard": 4, "Chest": 1}.items():
        expect(counted(page, name)).to_have_text(str(count))
    expect_pixel(page, ALLIED, bright=True)
    expect_pixel(page, ENEMY, bright=False)  # hollow, whatever its colour
    expect_pixel(page, ENEMY, down=9, bright=True)  # it faces down
    expect_pixel(page, ENEMY, down=-10, bright=False)

    page.get_by_label("Show Allied").uncheck()
    expect_pixel(page, ALLIED, bright=False)
    button(page, "Select all on screen: Guard").click()
    expect(page.locator("#several-count")).to_have_text("3 selected")
    page.get_by_label("Show Allied").check()

    expect(page.locator("#zone")).to_have_text("Map main · layer 0")
    send(page, "/burrow")
    expect(page.locator("#zone")).to_have_text("Map main · layer 2")

    page.get_by_role("link", name="Inspect").click()
    for name, count in {"Team 1": 3, "Team 2": 2, "No team": 2, "Mole": 1}.items():
        expect(counted(page, name)).to_have_text(str(count))
    button(page, "Select all on screen: Team 2").click()
    expect(page.locator("#several-count")).to_have_text("2 selected")
    expect(value(page, "Facing")).to_have_text("90°")


def test_a_stack_is_read_whole_and_copied_while_it_changes(start_world, visit):
    without_clipboard = (
        "window.clipboard = navigator.clipboard; delete Navigator.prototype.clipboard"
    )
    page = visit(
        start_world(*YARD),
        prepare=lambda page: page.add_init_script(without_clipboard),  # as on plain http
        permissions=["clipboard-read"],
    )
    join(page, "ann")
    expect(counted(page, "Chest")).to_have_text("1")
    title, absence = page.locator("#selected-title"), page.locator("#selected-absence")
    for expected in ("Chest", "ann"):
        page.locator("#map").click(position=place(page, CHEST))
        expect(title).to_contain_text(expected)
    expect(page.locator("#tooltip")).to_contain_text("Also here: Chest")
    page.get_by_role("group", name="On this spot").get_by_text("Chest").click(delay=450)
    expect(value(page, "letter")).to_have_text(LETTER)
    assert json.loads(value(page, "drawers").inner_text()) == {
        "top": [{"weight": 0.123456789}] * 12
    }

    chest = title.inner_text().split()[-1]
    button(page, "Copy id").click()
    expect(page.locator("#copy-outcome")).to_have_text("Copied")
    assert page.evaluate("clipboard.readText()") == chest

    value(page, "age").dblclick()
    held = page.evaluate("getSelection().toString()")
    page.locator("#map").hover(position=place(page, CHEST))
    age_in_tooltip = "[...document.querySelectorAll('#tooltip dt')].find(t => t.innerText == 'age')"
    page.wait_for_function(f"() => +{age_in_tooltip}?.nextSibling.innerText > {int(held) + 6}")
    assert page.evaluate("getSelection().toString()") == held
    title.click()
    expect(value(page, "age")).not_to_have_text(held.strip())

    send(page, f"/smash target={chest}")
    expect(absence).to_contain_text("It was destroyed")
    expect(value(page, "letter")).to_have_text(LETTER)
    page.locator("#map").click(position=place(page, ENEMY))
    expect(value(page, "Team")).to_have_text("Enemy")
    send(page, f"/banish target={page.locator('#selected-id').inner_text()}")
    expect(absence).to_contain_text("It has left your view")
    expect(fact(page, "Position")).to_have_text("100.0, 100.0")  # no selection made it walk


def test_several_are_selected_by_keys_mouse_and_touch(start_world, visit):
    world = start_world(*YARD)
    page = visit(world)
    join(page, "ann")
    expect(counted(page, "Guard")).to_have_text("3")
    several, seen = page.locator("#several-count"), set()
    for _ in range(5):
        page.keyboard.press("n")
        seen.add(page.locator("#selected-title").inner_text())
    assert sorted(title.split()[0] for title in seen) == ["Chest", *["Guard"] * 3, "ann"]
    page.keyboard.press("p")  # the farthest, an enemy
    page.keyboard.press("l")
    expect(several).to_have_text("2 selected")
    page.keyboard.press("Shift+Enter")
    expect(several).to_have_text("3 selected")
    page.keyboard.press("Escape")
    expect(several).to_be_hidden()

    page.keyboard.down("Shift")
    page.locator("#map").hover(position=place(page, (110, 90)))
    page.mouse.down()
    page.locator("#map").hover(position=place(page, (130, 130)))
    page.mouse.up()
    page.locator("#map").click(position=place(page, ALLIED))
    page.keyboard.up("Shift")
    expect(several).to_have_text("3 selected")
    send(page, f"/smash target={page.locator('#selected-id').inner_text()}")
    expect(several).to_have_text("2 selected")
    expect(page.locator("#selection-note")).to_have_text("Destroyed, and no longer selected: 1.")
    page.goto("about:blank")

    phone = visit(world, **PHONE)
    join(phone, "bob")
    expect(counted(phone, "Enemy")).to_have_text("2")
    button(phone, "Select several").tap()
    swipe(phone, ((25, -25), (90, 70)))
    expect(phone.locator("#selection-tab")).to_have_text("2 selected")
    phone.locator("#map").tap(position=place(phone, ENEMY))
    expect(phone.locator("#selection-tab")).to_contain_text("Guard")
    phone.locator("#map").tap(position=place(phone, OWN))
    phone.locator("#selection-tab").tap()
    expect(phone.locator("#point")).to_have_text(re.compile(r"^(99|100)\.\d, (79|80)\.\d$"))
    expect(fact(phone, "Position")).to_have_text("100.0, 100.0")
    button(phone, "Walk to it").tap()
    expect(fact(phone, "Position")).to_have_text("120.0, 120.0")


def test_every_gesture_moves_the_strategy_camera_within_its_limit(start_world, visit):
    page = visit(start_world("strategy", {"game": {"soldiers": 3}}), has_touch=True)
    join(page, "ann", team=1)
    camera, home = fact(page, "Camera"), "200 \u00d7 200 at 100.0, 100.0"

    def after(gesture):
        """The camera's width and its x, once a gesture has moved it from its first place."""
        button(page, "Reset the view").click()
        expect(camera).to_have_text(home)
        page.locator("#map").hover()
        gesture()
        expect(camera).not_to_have_text(home)
        width, _, x, _ = map(float, re.findall(r"[\d.]+", camera.text_content()))
        return width, x

    def drag():
        page.mouse.down()
        page.locator("#map").hover(position={"x": 20, "y": 300})
        page.mouse.up()

    whole_width, x = after(drag)
    assert x > 150
    assert after(lambda: page.keyboard.press("ArrowLeft"))[1] < 90
    assert after(lambda: swipe(page, ((0, 0), (-100, 0))))[1] > 110
    assert after(lambda: page.mouse.wheel(0, -200))[0] < whole_width
    assert after(lambda: swipe(page, ((-20, 0), (-80, 0)), ((20, 0), (80, 0))))[0] < whole_width
    assert after(lambda: page.keyboard.press("-"))[0] > whole_width
    for _ in range(6):
        page.keyboard.press("-")
    expect(camera).to_contain_text("600 \u00d7 600")
    expect(counted(page, "Yours")).to_have_text("4")
    page.keyboard.press("0")
    for _ in range(6):
        page.keyboard.press("ArrowRight")
    expect(counted(page, "Soldier")).to_have_text("0")


def test_on_a_phone_nothing_is_cut_off_or_printed_over(start_world, visit):
    world = start_world(*YARD)
    other, page = visit(world, **PHONE), visit(world, **PHONE)
    join(other, "bob")
    join(page, "ann")
    page.evaluate(WATCH_TEXTS)
    for _ in range(2):
        page.keyboard.press("ArrowRight")  # which takes the speaker near the left edge
    page.locator("#map").tap(position={"x": 68, "y": place(page, CHEST)["y"]})
    expect(page.locator("#selection-tab")).not_to_have_text("Selection")
    send(other, "A long speech, which is wider than the screen of any phone. Over")
    spoken = "() => Object.keys(window.texts ?? {}).some((text) => text.endsWith('Over')) && texts"
    texts = page.wait_for_function(spoken).json_value()
    other.goto("about:blank")
    assert texts["ann"][3] <= texts["bob"][1]
    speech = [box for text, box in texts.items() if re.search("speech|screen|Over", text)]
    assert len(speech) > 1
    assert all(left >= 0 and right <= 375 and top >= 0 for left, top, right, _ in speech)

    page.locator("#selection-tab").tap()
    page.locator("#stack-list").get_by_text("Chest").tap()
    page.locator("#mode-tab").tap()
    page.locator("[data-command=smash] summary").tap()
    for width, height in ((375, 667), (667, 375), (320, 568)):
        page.set_viewport_size({"width": width, "height": height})
        for tab in ("selection", "legend", "mode"):
            page.locator(f"#{tab}-tab").tap()
            expect(page.locator("#own-values").get_by_text("gold 70")).to_be_in_viewport(ratio=1)
            assert page.evaluate(CUT_OFF) == [], (width, tab)
        expect(page.get_by_label("Message")).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")
