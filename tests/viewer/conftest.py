"""One Chromium for all the viewer's tests, and the worlds and pages of each."""

from contextlib import ExitStack

import pytest

from tests.viewer.browsers import chromium, watched_pages
from tests.viewer.worlds import dev_world


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def start_world(tmp_path_factory):
    """Takes the `game` and `settings` of `dev_world`. The world ends with the test."""
    with ExitStack() as worlds:
        yield lambda *game, **settings: worlds.enter_context(
            dev_world(tmp_path_factory.mktemp("world"), *game, **settings)
        )


@pytest.fixture
def visit(browser, start_world):  # so that the pages close before their worlds do
    """Opens the page of anything with a `url`, and takes the rest as `watched_pages` does."""
    with watched_pages(browser) as open_page:
        yield lambda world, *path, **settings: open_page(world.url, *path, **settings)
