"""One Chromium for all the viewer's tests, and the worlds and pages of each."""

import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from benchmarks.arena_players import CHROMIUM_FLAGS
from tests.needs import need
from tests.viewer.pages import DESKTOP, PATIENCE_MS
from tests.viewer.worlds import dev_world


# Not for the whole session: no other event loop can run in this thread while Playwright's does.
@pytest.fixture(scope="package")
def browser():
    chromium = need("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def start_world(tmp_path_factory):
    """Takes the `game` and `settings` of `dev_world`. The world ends with the test."""
    with ExitStack() as worlds:
        yield lambda *game, **settings: worlds.enter_context(
            dev_world(tmp_path_factory.mktemp("world"), *game, **settings)
        )


@pytest.fixture
def visit(browser, start_world):  # so that the pages close before their worlds do
    """Opens a world's page, which must report no error and ask nothing of another origin.

    `world` is anything with a `url`. `prepare(page)` runs before the page loads. `allowed` is a
    pattern for the errors that the test expects in the console. The rest describes the device.
    """
    problems, contexts = [], []

    def open_page(world, path="", prepare=lambda page: None, allowed=None, **device):
        scheme, address = world.url.split("://")
        own = re.compile(rf"(http|ws)s?://{re.escape(address)}/[\w./?=&,-]*")

        def on_console(line):
            if line.type == "error" and not (allowed and re.search(allowed, line.text)):
                problems.append(line.text)

        contexts.append(browser.new_context(reduced_motion="reduce", **(DESKTOP | device)))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", on_console)
        page.on("pageerror", lambda error: problems.append(error.stack or error.message))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        for kind in ("request", "websocket"):
            page.on(kind, lambda sent: own.fullmatch(sent.url) or problems.append(sent.url))
        prepare(page)
        page.goto(f"{scheme.replace('ws', 'http')}://{address}/{path}")
        return page

    yield open_page
    for context in contexts:
        for page in context.pages:
            page.goto("about:blank")  # which logs its player out
        context.close()
    assert problems == []
