import joblib
import numpy as np
import pytest

from cocut import Photo
from cocut.ranker.job_count import choose_job_count


@pytest.mark.parametrize(
    ("core_count", "photo_count", "megapixels", "expected"),
    [(16, 99, 12, 16), (16, 99, 48, 4), (16, 4, 48, 2), (2, 4, 48, 2), (1, 4, 48, 1)],
)
def test_choose_job_count_decreases_for_large_photos(
    monkeypatch, core_count, photo_count, megapixels, expected
):
    monkeypatch.setattr(joblib, "cpu_count", lambda: core_count)
    photo = Photo("a", np.broadcast_to(np.uint8(0), (1000, 1000 * megapixels, 3)))
    assert choose_job_count(photo_count * [photo]) == expected
