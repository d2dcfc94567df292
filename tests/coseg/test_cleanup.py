import numpy as np
import pytest
from scipy import ndimage

from cocut.coseg.cleanup import clean_labels
from cocut.coseg.seeds import Box


def make_labels(shape=(480, 640)):
    labels = np.zeros(shape, np.uint8)
    labels[100:300, 100:300] = 1
    return labels


def get_cleaned(labels, is_fixed=None, **options):
    cleaned = labels.copy()
    is_fixed = np.zeros(labels.shape, bool) if is_fixed is None else is_fixed
    clean_labels(cleaned, [1, 2], is_fixed, **options)
    return cleaned


def test_clean_labels_removes_specks_and_pinholes():
    labels = make_labels()
    labels[0, 0] = labels[400:402, 400:403] = 1
    labels[150, 150] = labels[200:202, 200:203] = 0
    assert np.array_equal(get_cleaned(labels), make_labels())


@pytest.mark.parametrize("shape", [(480, 640), (3000, 4000)])
def test_clean_labels_keeps_small_object_and_cable(shape):
    labels = make_labels(shape)
    labels[20:60, 20:60] = labels[400:404, 50:600] = 1
    assert np.array_equal(get_cleaned(labels), labels)


def test_clean_labels_keeps_object_of_40_pixels():
    labels = make_labels()
    labels[20:25, 20:28] = 1
    assert np.array_equal(get_cleaned(labels), labels)


def test_clean_labels_keeps_marked_speck_and_pinhole():
    labels, is_fixed = make_labels(), np.zeros((480, 640), bool)
    labels[10:12, 10:12], labels[150:152, 150:152] = 1, 0
    is_fixed[10, 10] = is_fixed[150, 150] = True
    assert np.array_equal(get_cleaned(labels, is_fixed, fill_holes=True), labels)


def test_clean_labels_keeps_largest_component_in_tiny_box():
    expected = make_labels()
    expected[10:12, 10:12] = 1
    labels = expected.copy()
    labels[14, 14] = labels[30, 30] = 1
    boxes = [Box(1, 9, 9, 16, 16), Box(2, 28, 28, 33, 33)]
    assert np.array_equal(get_cleaned(labels, boxes=boxes), expected)


def test_clean_labels_keeps_hole_that_contains_another_object():
    labels = make_labels()
    labels[150:250, 150:250] = 0
    labels[180:220, 180:220] = 2
    assert np.array_equal(get_cleaned(labels, fill_holes=True), labels)


def test_clean_labels_fills_hole_left_by_speck_of_another_object():
    labels = make_labels()
    labels[150, 150] = 2
    assert np.array_equal(get_cleaned(labels), make_labels())


@pytest.mark.parametrize("random_state", range(5))
def test_clean_labels_matches_scipy(random_state):
    mask = np.random.default_rng(random_state).random((40, 50)) < 0.35 + 0.05 * random_state
    components, _ = ndimage.label(mask, np.ones((3, 3)))
    expected = ndimage.binary_fill_holes(mask & (np.bincount(components.ravel()) >= 5)[components])
    cleaned = get_cleaned(mask.astype(np.uint8), min_area=5, fill_holes=True)
    assert np.array_equal(cleaned, expected)
