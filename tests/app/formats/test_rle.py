import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco_mask

from cocut import CocutError
from cocut.formats import rle
from cocut.formats.raster import CroppedMask


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9)), st.sampled_from([1, 50]))
def test_encode_rle_matches_pycocotools_and_round_trips(mask, zoom):
    mask = mask.repeat(zoom, 0).repeat(zoom, 1)
    counts = coco_mask.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
    assert rle.encode_rle(CroppedMask.around(mask), mask.shape) == counts
    region, decoded = rle.decode_rle(counts, mask.shape), np.zeros_like(mask)
    decoded[region.window] = region.mask
    assert np.array_equal(decoded, mask)


@pytest.mark.parametrize("counts", [[3], [5, -1], [10**30], "o" * 99, "é", "1"])
def test_decode_rle_rejects_invalid_counts(counts):
    with pytest.raises(CocutError, match="run lengths"):
        rle.decode_rle(counts, (2, 2))


def test_decode_rle_allocates_only_bounding_box():
    side = 10**6  # the whole frame would take a terabyte
    counts = [5 * side + 7, 2, side - 2, 2]
    region = rle.decode_rle([*counts, side**2 - sum(counts)], (side, side))
    assert (region.top, region.left, region.mask.tolist()) == (7, 5, [[True, True]] * 2)
