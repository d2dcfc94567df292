import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import grid_points_in_poly

from cocut.formats.raster import fill_polygon


@given(st.integers(0, 999), st.sampled_from([3, 4, 9, 300]))
def test_fill_polygon_matches_scikit_image(seed, vertex_count):
    points = np.random.default_rng(seed).uniform(-10, 40, (vertex_count, 2))
    region, mask = fill_polygon(points, (20, 30)), np.zeros((20, 30), bool)
    mask[region.window] = region.mask
    assert np.array_equal(mask, grid_points_in_poly((20, 30), points[:, ::-1] - 0.5))
