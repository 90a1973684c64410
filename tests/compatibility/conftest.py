import pytest

from tests.compatibility.release import COMMIT, Release


@pytest.fixture(scope="package")
def release(pytestconfig):
    """It is kept in pytest's cache, so that only the first run compiles its kernels."""
    return Release(pytestconfig.cache.mkdir(f"release-{COMMIT}"))
