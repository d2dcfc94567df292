import numpy as np
import pytest

from cocut.features.gist import compute_gist


@pytest.mark.parametrize(("scale", "orientation"), [(0, 0), (1, 4), (2, 2), (1, 6)])
def test_gist_peaks_at_frequency_and_orientation_of_grating(scale, orientation):
    y, x = np.mgrid[:64, :64]
    angle, frequency = np.pi * orientation / 8, 0.3 / 1.85**scale
    wave = np.sin(2 * np.pi * frequency * (x * np.cos(angle) + y * np.sin(angle)))
    image = np.dstack(3 * [128 + 50 * wave]).astype(np.uint8)
    energy = compute_gist(image).reshape(4, 8, 16).mean(axis=2)
    assert np.unravel_index(energy.argmax(), energy.shape) == (scale, orientation)
