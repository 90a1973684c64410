"""What a user does on the viewer's page, and reads from it."""

import json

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
