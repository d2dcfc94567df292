from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cocut import CocutError
from cocut.inputs.run_inputs import load_run_inputs


def test_file_in_photos_and_pool_is_one_photo(write_image, tmp_path):
    write_image("in/a.jpg")
    write_image("in/b.jpg")
    inputs = load_run_inputs("in/b.jpg", pool=tmp_path / "in")
    assert [photo.name for photo in inputs.pool] == ["a.jpg", "b.jpg"]
    assert inputs.pool[1] is inputs.photos[0]


def test_seed_files_among_the_photos_are_not_photos(write_image, labels):
    write_image("in/a.jpg")
    write_image("in/masks/a.png", labels > 0)
    assert [photo.name for photo in load_run_inputs("in", masks="in/masks").photos] == ["a.jpg"]


def test_arrays_are_named_by_index_or_key(write_image):
    pixels = write_image("a.jpg")

    def list_names(photos):
        return [photo.name for photo in load_run_inputs(photos).photos]

    assert list_names([pixels, Image.fromarray(pixels), "a.jpg"]) == ["0", "1", "a.jpg"]
    assert list_names(np.stack([pixels] * 2)) == ["0", "1"]
    assert list_names({"x/cat": pixels, "dog": Path("a.jpg")}) == ["x/cat", "dog"]
    assert list_names(Path().glob("*.jpg")) == ["a.jpg"]


@pytest.mark.parametrize(
    ("photos", "cause"),
    [
        (".", r"^\.: no photos"),
        ([], "no photos"),
        (np.zeros((0, 4, 4, 3)), "no photos"),
        ({"a": np.zeros((2, 2)), "./a": np.ones((2, 2))}, "same name"),
        (7, "expected a path"),
        ({"../a": np.zeros((2, 2))}, "relative path"),
    ],
)
def test_invalid_photos_argument_is_rejected(write_image, photos, cause):
    with pytest.raises(CocutError, match=cause):
        load_run_inputs(photos)
