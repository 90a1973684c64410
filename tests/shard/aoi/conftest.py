import pytest

from shard.aoi import Space, warm_up
from shard.aoi_options import INDEXES


@pytest.fixture(scope="package", autouse=True)
def compiled():
    warm_up()


@pytest.fixture(params=INDEXES)
def space(request):
    return Space(index=request.param)
