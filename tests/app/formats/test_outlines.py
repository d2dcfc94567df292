import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask
from scipy.ndimage import gaussian_filter
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform
from skimage.measure import label

from cocut.formats.outlines import merge_polygons, trace_corner_polygons, trace_polygons


def iterate_masks():
    """Yield masks with nested holes, dots, lines and diagonal contacts."""
    generator = np.random.default_rng(0)
    for _ in range(150):
        noise = gaussian_filter(generator.normal(size=(17, 23)), generator.choice([0, 0.7, 1.5]))
        yield noise > np.quantile(noise, generator.uniform(0.05, 0.95))


def fill_with_opencv(polygons, shape):
    canvas = np.zeros(shape, np.uint8)
    for polygon in polygons:
        cv2.fillPoly(canvas, [polygon.astype(np.int32)], 1)
    return canvas > 0


def fill_with_pillow(polygons, shape):
    canvas = Image.new("L", shape[::-1])
    for polygon in polygons:
        ImageDraw.Draw(canvas).polygon(polygon.ravel().tolist(), fill=1, outline=1)
    return np.array(canvas) > 0


def fill_with_pycocotools(polygons, shape):
    encoded = coco_mask.frPyObjects([polygon.ravel().tolist() for polygon in polygons], *shape)
    return coco_mask.decode(encoded).any(axis=2)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("trace", "fill"),
    [
        (trace_polygons, fill_with_opencv),
        (trace_polygons, fill_with_pillow),
        (trace_corner_polygons, fill_with_pycocotools),
    ],
)
def test_traced_polygons_restore_mask(trace, fill):
    for mask in iterate_masks():
        polygons = trace(mask)
        assert len(polygons) == label(mask).max()
        assert np.array_equal(fill(polygons, mask.shape), mask)


def test_merge_polygons_adds_only_bridges():
    for mask in iterate_masks():
        merged = merge_polygons(trace_polygons(mask))
        expected = mask.astype(np.uint8)
        cv2.polylines(expected, [merged.astype(np.int32)], True, 1)
        assert np.array_equal(fill_with_opencv([merged], mask.shape), expected)


@pytest.mark.parametrize("height", [1, 50])
def test_merge_polygons_uses_minimum_spanning_tree(height):
    mask = np.zeros((2 * height, 200), bool)
    mask[::2, ::2] = np.random.default_rng(0).random((height, 100)) < 0.3 / height
    merged = merge_polygons(trace_polygons(mask))
    perimeter = np.linalg.norm(merged - np.roll(merged, 1, axis=0), axis=1).sum()
    tree = minimum_spanning_tree(squareform(pdist(np.argwhere(mask))))
    assert perimeter == pytest.approx(2 * tree.sum())
