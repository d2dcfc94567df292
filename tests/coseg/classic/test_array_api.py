import numpy as np
import pytest

from cocut import CocutError, Parameters, cosegment_pair, higher_order_cut
from cocut.training.metrics import compute_iou

RED, BLUE = (200, 40, 40), (40, 60, 200)


def make_scene(*discs, shape=(120, 160)):
    """Return a noisy green image with `discs`, each (colour, row, column), and their masks."""
    rows, columns = np.indices(shape)
    image = np.full((*shape, 3), (90, 140, 70))
    masks = [np.hypot(rows - row, columns - column) < 22 for _, row, column in discs]
    for (colour, *_), mask in zip(discs, masks, strict=True):
        image[mask] = colour
    return (image + np.random.default_rng(0).normal(0, 4, image.shape)).astype(np.uint8), masks


def test_cosegment_pair_drops_colour_of_source_background():
    query, (red, blue) = make_scene((RED, 60, 50), (BLUE, 60, 110))
    source, (source_mask,) = make_scene((RED, 55, 50), shape=(110, 150))
    source[:, 85:] = BLUE
    independent, other = cosegment_pair(query, source, Parameters(joint=0, matching=0))
    joint_mask, _ = cosegment_pair(query, source, Parameters(joint=6))
    assert compute_iou(independent, red | blue) > 0.95
    assert compute_iou(other, source_mask) > 0.95
    assert compute_iou(joint_mask, red) > 0.95


@pytest.mark.parametrize("parameters", [None, Parameters.published()])
@pytest.mark.parametrize("disc_index", [0, 1])
def test_higher_order_cut_propagates_strokes_to_unmarked_photo(disc_index, parameters):
    marked, discs = make_scene((RED, 60, 45), (BLUE, 60, 115))
    other, expected = make_scene((RED, 80, 100), (BLUE, 40, 50), shape=(400, 400))
    strokes = np.zeros((120, 160), np.uint8)
    strokes[60] = 2
    strokes[60, discs[disc_index][60]] = 1
    masks = higher_order_cut([marked, other], [strokes, None], parameters)
    assert (masks[0][60] == (strokes[60] == 1)).all()
    assert compute_iou(masks[0], discs[disc_index]) > 0.95
    assert compute_iou(masks[1], expected[disc_index]) > 0.9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (30_000, 1, 3), (2, 2, 3), (40, 30, 3)])
@pytest.mark.parametrize("values", [1, 256])
def test_array_api_accepts_degenerate_images(shape, values):
    image = np.random.default_rng(0).integers(values, size=shape, dtype=np.uint8)
    strokes = np.zeros(shape[:2], int)
    strokes[0, 0] = 1
    assert [mask.shape for mask in cosegment_pair(image, make_scene()[0])] == [
        shape[:2],
        (120, 160),
    ]
    assert higher_order_cut([image], [strokes])[0][0, 0]


@pytest.mark.parametrize(
    ("strokes", "message"),
    [
        ([], "as many strokes"),
        ([None], "no stroke marks the object"),
        ([np.ones((3, 4))], r"expected shape \(4, 4\)"),
        ([np.full((4, 4), 255)], "1 object"),
    ],
)
def test_higher_order_cut_rejects_invalid_strokes(strokes, message):
    with pytest.raises(CocutError, match=message):
        higher_order_cut([np.zeros((4, 4, 3), np.uint8)], strokes)


@pytest.mark.parametrize(
    "arguments", [{"tolerance": 0.6}, {"fidelity": 0}, {"pairwise": -1}, {"joint": float("nan")}]
)
def test_parameters_reject_out_of_range_values(arguments):
    with pytest.raises(CocutError, match=next(iter(arguments))):
        Parameters(**arguments)
