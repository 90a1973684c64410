"""The join form."""

import pytest
from playwright.sync_api import expect

from tests.viewer.pages import fact, join

pytestmark = pytest.mark.long


def test_the_options_reach_the_game(visit, start_world):
    page = visit(start_world("strategy"))
    join(page, "ann", team=2)
    expect(fact(page, "team")).to_have_text("2")
