from contextlib import closing

import pytest

from tests.gateway.csharp.driver import Driver


@pytest.fixture(scope="module")
def csharp():
    with closing(Driver()) as driver:
        yield driver


@pytest.fixture
def fresh():
    """A process in which no earlier client's threads are still ending."""
    with closing(Driver()) as driver:
        yield driver
