import pytest
from hypothesis import HealthCheck, settings

from benchmarks import live
from tests.postgres import postgres_server, postgres_url, store_location  # noqa: F401


def pytest_configure(config):
    """Seed every Hypothesis test. To try other examples, pass `--hypothesis-seed=N`.

    Hypothesis also draws on the constants in the project's imported modules, so a test may get
    other examples alone than in the suite. A failure prints a decorator that replays it anywhere.
    """
    settings.register_profile(
        "seeded",
        derandomize=config.getoption("hypothesis_seed") is None,
        database=None,
        print_blob=True,
        # A busy machine, or a kernel's first compile, must not fail a test.
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
    settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Run the tests with real worlds first and one at a time, while another worker runs the rest.

    Those that use the shared world come last among them, so that it idles as little as possible.
    """

    def rank(item):
        if item.path.parent.name != "system":
            return 2
        return int("world" in item.fixturenames and not hasattr(item.module, "world"))

    items.sort(key=rank)
    for item in items:
        if rank(item) < 2:
            item.add_marker(pytest.mark.xdist_group("system"))
        elif item.nodeid.startswith("tests/gateway/"):
            # xdist starts with the largest group, and this one need not wait for the kernels.
            item.add_marker(pytest.mark.xdist_group("gateway"))
        elif item.path.parent.name == "viewer":
            item.add_marker(pytest.mark.xdist_group("viewer"))  # they share a browser
        elif item.path.parent.name == "storm":
            item.add_marker(pytest.mark.xdist_group("storm"))  # they share their runs


@pytest.fixture(scope="session")
def free_ports():
    return live.free_ports


@pytest.fixture(params=[1, 4], ids=["one shard", "four shards"])
def shards(request):
    return request.param
