"""Chromium, and pages in it that are watched for errors."""

import re
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from benchmarks.arena_players import CHROMIUM_FLAGS
from tests.needs import need
from tests.viewer.pages import DESKTOP, PATIENCE_MS


@contextmanager
def chromium():
    """No other event loop can run in this thread meanwhile, so never keep it for a session."""
    path = need("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@contextmanager
def watched_pages(browser):
    """Yields a function that opens a page, which must report no error and ask no other origin.

    `url` is a gateway's. `prepare(page)` runs before the page loads. `allowed` is a pattern for
    the errors that the test expects in the console. The rest describes the device.
    """
    problems, contexts = [], []

    def open_page(url, path="", prepare=lambda page: None, allowed=None, **device):
        scheme, address = url.split("://")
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
