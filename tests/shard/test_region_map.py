import pytest
from hypothesis import given
from hypothesis import strategies as st

from shard.region_map import Rect, RegionMap

counts = st.integers(1, 40)
coordinates = st.floats(0, 600) | st.sampled_from([0, 150, 200, 300, 400, 600])


@given(counts)
def test_regions_have_equal_areas_that_add_up_to_the_map(count):
    bounds = RegionMap.even(600, 900, count).bounds

    assert sorted(bounds) == list(range(count))
    for x0, y0, x1, y1 in bounds.values():
        assert (x1 - x0) * (y1 - y0) == pytest.approx(600 * 900 / count)


@given(counts, coordinates, coordinates)
def test_a_point_belongs_to_the_one_region_whose_low_edges_hold_it(count, x, y):
    regions = RegionMap.even(600, 600, count)
    holders = [
        region
        for region, (x0, y0, x1, y1) in regions.bounds.items()
        if x0 <= x and y0 <= y and (x < x1 or x1 == 600) and (y < y1 or y1 == 600)
    ]

    assert holders == [regions.region_at(x, y)]


def test_regions_that_meet_only_at_a_corner_touch():
    quarters = RegionMap.even(600, 600, 4).bounds.values()

    regions = RegionMap.even(600, 600, 4)
    assert list(regions.covers_touching(Rect(0, 0, 300, 300)).values()) == list(quarters)
    assert list(regions.covers_touching(Rect(0, 0, 299, 600))) == [0, 1]
