"""The join form, and what the page says when a session ends."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.viewer.links import Link
from tests.viewer.pages import ask_to_join, fact, join, own_id, send

pytestmark = pytest.mark.long

WORKSHOP = Path(__file__).with_name("workshop.py")


def listed(page, outcome):
    return page.locator(f"#outcomes .{outcome} li")


def test_a_reload_keeps_the_name_and_the_options_and_never_a_token(visit, start_world):
    page = visit(start_world("strategy", {"game": {"soldiers": 1}}))
    options = page.get_by_label("Options for the game")
    expect(options).to_be_hidden()
    page.get_by_role("button", name="Join").click()
    expect(page.locator("#join-problem")).to_contain_text('"team"')
    expect(options).to_be_focused()
    page.keyboard.type('{"team": 2}\n')
    player = own_id(page)

    page.reload()
    expect(options).to_have_value('{"team": 2}')
    page.get_by_role("button", name="Join").click()
    assert own_id(page) == player

    page.get_by_role("button", name="Leave").click()
    page.get_by_label("Token, in place").fill("a.secret.token")
    page.get_by_role("button", name="Join").click()
    expect(page.locator("#status")).to_have_text("Refused")
    page.reload()
    expect(page.locator("#join-problem")).to_contain_text("A token is never kept.")
    expect(page.get_by_label("Token, in place")).to_have_value("")
    assert "secret" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")


def test_a_refusal_that_names_a_typed_option_unfolds_it(visit, start_world):
    page = visit(start_world(WORKSHOP))
    ask_to_join(page, "ann", guild="thieves")
    expect(page.locator("#status")).to_have_text("Refused")
    page.get_by_text("Token and options").click()
    expect(page.get_by_label("Options for the game")).to_be_hidden()
    page.get_by_role("button", name="Join").click()
    expect(page.get_by_label("Options for the game")).to_be_visible()


def test_an_ending_lists_what_is_in_doubt_and_what_was_never_sent(visit, start_world):
    world = start_world(WORKSHOP)
    with Link(world) as link:
        page, rival = visit(link, allowed="WebSocket"), visit(world)
        join(page, "ann")
        with link.stalled():
            send(page, "/pay amount=1")
            link.cut()
            expect(page.locator("#status")).to_have_text("Reconnecting…")
            send(page, "/pay amount=20")
            join(rival, "ann")
        dialog = page.get_by_role("dialog")
        expect(dialog).to_contain_text("This player has logged in somewhere else.")
        expect(listed(page, "unknown")).to_have_text(["/pay amount=1"])
        expect(listed(page, "unsent")).to_have_text(["/pay amount=20"])
        expect(fact(rival, "paid", "#props")).to_have_text("0")

        page.keyboard.press("Enter")
        expect(dialog).to_be_visible()
        page.reload()
        expect(listed(page, "unknown")).to_have_text(["/pay amount=1"])
        page.get_by_role("button", name="I have read this").click()
        join(page, "ann")
        page.reload()
        join(page, "ann")

        with link.stalled():
            send(page, "/pay amount=3")
            page.goto("about:blank")
        page.go_back()
        expect(listed(page, "unknown")).to_have_text(["/pay amount=3"])
        page.goto("about:blank")


def test_a_result_that_comes_with_the_ending_is_not_hidden(visit, start_world):
    page = visit(start_world(WORKSHOP))
    join(page, "ann")
    send(page, "/pay_and_go")
    expect(page.get_by_role("dialog")).to_contain_text("The shop is closing.")
    expect(listed(page, "done")).to_have_text(["/pay_and_go"])
