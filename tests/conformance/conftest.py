from contextlib import closing

import pytest

pytest.register_assert_rewrite("tests.conformance.checks")

from tests.conformance.stage import Stage  # noqa: E402
from tests.conformance.worlds import PublicWorld, RayWorld  # noqa: E402


@pytest.fixture(scope="package")
def stage(tmp_path_factory, free_ports):
    folder, port = tmp_path_factory.mktemp, free_ports(7)
    with (
        closing(RayWorld(folder("world"), port)) as world,
        closing(PublicWorld(folder("public world"), port + 4)) as public_world,
        closing(Stage(world, public_world, folder("seats"))) as stage,
    ):
        world.start()
        yield stage
