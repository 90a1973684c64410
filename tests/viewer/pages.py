"""What a user does on the viewer's page, and reads from it."""

import json
import math
import time

from playwright.sync_api import expect

PATIENCE_MS = 60_000
DESKTOP = {"viewport": {"width": 1100, "height": 720}}
PHONE = {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True}

expect.set_options(timeout=PATIENCE_MS)


def ask_to_join(page, name, **options):
    page.get_by_label("Guest name").fill(name)
    if options:
        field = page.get_by_label("Options for the game")
        if not field.is_visible():
            page.get_by_text("Token and options").click()
        field.fill(json.dumps(options))
    page.get_by_role("button", name="Join", exact=True).click()


def join(page, name, **options):
    ask_to_join(page, name, **options)
    expect(page.locator("#status")).to_have_text("Connected")


def send(page, line):
    page.get_by_label("Message").fill(line)
    page.get_by_label("Message").press("Enter")


def fact(page, term, within="#play-panel"):
    """The value beside a term, in one of the page's lists of facts."""
    return page.locator(f"{within} dt:text-is('{term}') + dd")


def own_id(page):
    return int(fact(page, "Entity", "#facts").filter(has_text=" ").text_content().split()[-1])


def open_command(page, name):
    """Unfolds a command in the list, and returns its form."""
    command = page.locator(f"#command-list [data-command='{name}']")
    if command.get_attribute("open") is None:
        command.locator("summary").click()
    return command.locator("form")


def run(form, **fields):
    """Fills a command's form and sends it. Returns where its outcome is shown."""
    for name, value in fields.items():
        field = form.get_by_label(name, exact=True)
        if field.evaluate("node => node.tagName") == "SELECT":
            field.select_option(str(value))
        else:
            field.fill(str(value))
    form.get_by_role("button", name="Run").click()
    return form.locator(".outcome")


def click_beside(page, dx, dy, reach=55):
    """Clicks at an offset from the player, on a map that follows a view of that leave radius."""
    box = page.locator("#map").bounding_box()
    sides = box["width"], box["height"]
    scale = min(side - min(0.16 * side, 112) for side in sides) / (2.2 * reach)
    page.mouse.click(box["x"] + sides[0] / 2 + dx * scale, box["y"] + sides[1] / 2 + dy * scale)


def position(page):
    text = fact(page, "Position", "#facts").text_content()
    return tuple(map(float, text.split(",")))


def wait_until_at(page, point, within=1.0):
    """Waits until the page gives that position, and the picture has caught up with it."""
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while math.dist(position(page), point) > within:
        assert time.monotonic() < deadline, f"the player is at {position(page)}, not {point}"
        page.wait_for_timeout(50)
    page.wait_for_timeout(500)  # The picture lags the frames by less than that.


def until(page, is_done, act=lambda: None, pause_ms=100):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not is_done():
        assert time.monotonic() < deadline
        act()
        page.wait_for_timeout(pause_ms)
