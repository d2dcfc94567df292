import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage import data

from cocut.features.io.photo import Photo
from cocut.output.near_duplicates import compute_thumbnail, find_near_duplicates


def crop(image, *fractions):
    return image.crop(tuple(np.multiply(fractions, image.size * 2)))


@pytest.mark.parametrize(
    "transform",
    [
        lambda image: image.resize((90, 70)),
        lambda image: image.point(lambda level: 0.6 * level + 30),
        lambda image: crop(image, 0.1, 0.1, 0.9, 0.9),
        lambda image: crop(image, 0.1, 0, 1, 0.9),
        ImageOps.mirror,
    ],
    ids=["resized", "dimmed", "zoomed", "shifted", "mirrored"],
)
def test_find_near_duplicates_pairs_each_copy_with_its_original(transform):
    images = [Image.fromarray(load()) for load in (data.chelsea, data.coffee, data.rocket)]
    photos = [Photo.from_image("a", image) for image in (*images, *map(transform, images))]
    pairs = find_near_duplicates(list(map(compute_thumbnail, photos)), range(6))
    assert {tuple(sorted(pair)) for pair in pairs if pair[0] != pair[1]} == {(0, 3), (1, 4), (2, 5)}
