"""The list of commands, their forms and the chat line."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.viewer.pages import PHONE, click_beside, fact, join, open_command, own_id, run, send

pytestmark = pytest.mark.long

WORKSHOP = Path(__file__).with_name("workshop.py")


@pytest.fixture
def world(start_world):
    return start_world(WORKSHOP)


@pytest.fixture
def page(visit, world):
    page = visit(world)
    join(page, "ann")
    expect(page.locator("#command-list")).to_contain_text("forge")
    return page


def last_line(page):
    return page.locator("#log p").last


def test_a_form_takes_every_type_and_its_line_goes_into_the_history(page):
    expect(page.locator("#command-list summary", has_text="forge")).to_have_text(
        "forge Make <b>something</b>."
    )
    form = open_command(page, "forge")
    expect(form).to_contain_text("It says what it was given.")
    expect(form).to_contain_text("whole number, at least 1, at most 9")
    expect(run(form, label="a b", count=10)).to_have_text('"count" must be at most 9.')
    expect(run(form, count=1.5)).to_have_text('"count" takes: whole number.')
    expect(run(form, count=2, metal="GOLD")).to_have_text("'a b' 2 GOLD [] 1 1.5")

    for _ in range(2):
        form.get_by_label("Add to parts").click()
    form.get_by_label("Remove parts.1").click()
    for optional in ("parts.2.spare", "finish", "heat"):
        form.get_by_label(f"Give {optional}").check()
    for finish in ("POLISHED", "ENGRAVED"):
        form.get_by_label(finish).check()
    part = {"parts.2.name": "7", "parts.2.sizes": "1, 2.5", "parts.2.spare": "true"}
    made = "'a b' 2 GOLD [('7', [1.0, 2.5], True)] 5 None"
    outcome = run(form, **part, **{"Type of heat": "none"})
    expect(outcome).to_have_text(made)
    expect(outcome).to_be_in_viewport()

    page.get_by_label("Message").press("ArrowUp")
    page.get_by_label("Message").press("Enter")
    expect(page.locator("#log p", has_text=made)).to_have_count(2)


def test_the_map_gives_a_form_its_target_and_its_point(page):
    form = open_command(page, "strike")
    click_beside(page, -20, 0)
    expect(form).to_contain_text("old anvil")
    expect(form.get_by_label("times", exact=True)).to_have_value("")
    expect(run(form, times=3)).to_have_text("old anvil 3")

    form = open_command(page, "store")
    expect(page.locator("#hint")).to_contain_text("choose the point for store")
    form.get_by_label("Add to shelves").click()
    click_beside(page, 0, -30)
    shelf = {"shelves.1.key": 4, "shelves.1.value": "nails"}
    expect(run(form, mark="aGk=", **shelf)).to_have_text("{'4': 'nails'} b'hi' [45, 15]")
    form.get_by_role("button", name="At the selection").click()
    expect(run(form)).to_contain_text("[25, 45]")
    expect(fact(page, "Position", "#facts")).to_have_text("45.0, 45.0")


def test_the_line_reads_values_by_their_types_and_keeps_what_is_refused(page):
    parts = '[{"name": "a ] \\" b", "sizes": [1, 2]}, {"name": "=", "sizes": []}]'
    for line, shown in [
        ("/forge label=123 count=1 metal=TIN parts=[]", "'123' 1 TIN [] 1 1.5"),
        ("/forge label=“x = y” count=2 metal=2 parts=[ ] heat=none", "'x = y' 2 GOLD [] 1 None"),
        (
            f'/forge parts={parts} label="it\'s" count=3 metal=TIN',
            """"it's" 3 TIN [('a ] " b', [1.0, 2.0], False), ('=', [], False)] 1 1.5""",
        ),
        ('/pay {"amount": 4}', "} 4"),
    ]:
        send(page, line)
        expect(last_line(page)).to_contain_text(shown)
        expect(page.get_by_label("Message")).to_have_value("")
    for line, problem in [
        ("/forge label=two words", "Put text with spaces in quotes"),
        ("/forge parts=[1, 2", 'The bracket after "parts=" is not closed'),
        ('/forge label="open', 'The quote after "label=" is not closed'),
        ("/pay amount=1 amount=2", "given twice"),
        ("/pay amount=lots", "whole number"),
        ("/pay amount=101", "That is too much."),
        ("hello", 'This game has no command "say"'),
    ]:
        send(page, line)
        expect(page.locator("#line-problem")).to_contain_text(problem)
        expect(page.get_by_label("Message")).to_have_value(line)


def test_values_inside_lists_are_exact_on_their_way_out_and_back(page):
    large = 2**53 + 1
    answer = f"""["[{large}] [b'hi'] ['GOLD']", 0.123456]"""
    form = open_command(page, "stamp")
    for name in ("marks", "metals"):
        form.get_by_label(f"Add to {name}").click()
    expect(run(form, serials=large, **{"marks.1": "aGk=", "metals.1": "GOLD"})).to_have_text(answer)
    page.get_by_label("Message").press("ArrowUp")
    page.get_by_label("Message").press("Enter")
    send(page, f'/stamp {{"serials": [{large}], "marks": ["aGk="], "metals": ["GOLD"]}}')
    expect(page.locator("#log .done")).to_have_text([answer] * 3)


def test_keys_lead_to_the_commands_and_the_line_and_back_to_the_map(visit, world):
    page = visit(world)
    expect(page.get_by_role("button", name="Join")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#command-list")).to_contain_text("pay")
    page.keyboard.type("/pay amount=3\n")
    expect(fact(page, "paid")).to_have_text("3")
    page.keyboard.press("Escape")
    expect(page.locator("#map")).to_be_focused()
    page.keyboard.press("c")
    expect(page.locator("#command-list summary").first).to_be_focused()
    open_command(page, "pay")
    page.keyboard.type("c4\n")
    expect(fact(page, "paid")).to_have_text("7")
    page.keyboard.press("Escape")
    page.keyboard.type("that")
    expect(page.get_by_label("Message")).to_have_value("hat")


def test_the_log_keeps_its_end_in_sight_above_a_refusal(page):
    for _ in range(10):
        send(page, "/pay amount=1")
    expect(page.locator("#log .done")).to_have_count(10)
    send(page, "/pay amount=101")
    expect(page.locator("#line-problem")).to_have_text("That is too much.")
    expect(page.locator("#log .failed")).to_be_in_viewport(ratio=0.9)


def test_a_phone_has_the_history_and_sees_a_refusal(visit, world):
    page = visit(world, **PHONE)
    join(page, "ann")
    line = page.get_by_label("Message")
    for amount in (1, 2):
        send(page, f"/pay amount={amount}")
    line.fill("a draft")
    for arrow, shown in [("Earlier", 2), ("Earlier", 1), ("Later", 2)]:
        page.get_by_label(f"{arrow} line").tap()
        expect(line).to_have_value(f"/pay amount={shown}")
    page.get_by_label("Later line").tap()
    expect(line).to_have_value("a draft")
    send(page, "/pay amount=500")
    expect(page.locator("#line-problem")).to_be_in_viewport()
    expect(run(open_command(page, "pay"), amount=500)).to_be_in_viewport()


def test_the_list_follows_a_reload_and_spares_a_form_in_use(page, world):
    def save(old, new):
        game = world.folder / "game.py"
        game.write_text(game.read_text().replace(old, new))

    amount = open_command(page, "pay").get_by_label("amount")
    amount.fill("7")
    save("def strike(", "def hammer(")
    expect(page.locator("#command-list")).to_contain_text("hammer")
    expect(page.locator("#command-list")).not_to_contain_text("strike")
    save("Make <b>something</b>.", "Only the docstring is new.")
    expect(page.locator("#command-list")).to_contain_text("Only the docstring is new.")
    expect(amount).to_have_value("7")
    expect(amount).to_be_focused()


def test_without_a_description_the_line_still_works(visit, start_world):
    world = start_world(WORKSHOP, {"auth": {"guests": True}})
    page = visit(world, extra_http_headers={"X-Forwarded-For": "127.0.0.1"})
    join(page, "ann")
    expect(page.locator("#commands")).to_contain_text("This world does not list its commands")
    send(page, "/store shelves={} mark=no at=[1, 2]")
    expect(page.locator("#line-problem")).to_contain_text("mark")
    send(page, '/forge label="1 2" count=1 metal=1 parts=[{"name": "a", "sizes": [1, 2]}]')
    expect(last_line(page)).to_contain_text("'1 2' 1 TIN [('a', [1.0, 2.0], False)]")


def test_the_demo_refuses_a_wrong_id_and_tells_a_payee(visit, start_world):
    world = start_world()
    ann, bob = visit(world), visit(world)
    join(ann, "ann", at=[100, 100])
    join(bob, "bob", at=[120, 100])
    send(ann, "/give to=123456 amount=5")
    expect(ann.locator("#line-problem")).to_have_text("No player has the id 123456.")

    form = open_command(ann, "give")
    click_beside(ann, 20, 0)
    expect(form.get_by_label("to", exact=True)).to_have_value(str(own_id(bob)))
    expect(run(form, amount=5)).to_have_text("995")
    expect(last_line(bob)).to_contain_text('paid {"payer":"ann","amount":5}')
    expect(fact(bob, "gold", "#props")).to_have_text("1005")
