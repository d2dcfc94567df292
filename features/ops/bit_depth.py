"""Scaling 16-bit and floating-point images to 8 bits."""

import numpy as np

FULL_SCALES = (1, 255, 65535)
NARROW_RANGE_FRACTION = 0.25  # data of 14 bits or fewer spans less than this of 16 bits
OUTLIER_QUANTILE = 0.001
OUTLIER_MARGIN_SPANS = 2
QUANTILE_SAMPLE_SIZE = 250_000


def convert_to_uint8(values: np.ndarray, stretch: bool = True) -> np.ndarray:
    """Scale `values` from the smallest of `FULL_SCALES` that holds them, or else from their range.

    With `stretch`, a narrow range also fills 0-255, and hot or dead pixels are clipped.
    """
    if values.dtype == np.uint8:
        return values
    values = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    if stretch and not (low >= 0 and high <= 1):
        inlier_low, inlier_high = _compute_inlier_range(values)
        if 0 < inlier_high - inlier_low <= NARROW_RANGE_FRACTION * (high - low):
            low, high = inlier_low, inlier_high
    scale = next((scale for scale in FULL_SCALES if low >= 0 and high <= scale), None)
    if scale and (not stretch or high == low or high - low >= NARROW_RANGE_FRACTION * scale):
        low, high = 0, scale
    values.clip(low, high, out=values)
    values -= low
    values *= 255 / (high - low or 1)
    return np.rint(values, out=values).astype(np.uint8)


def _compute_inlier_range(values: np.ndarray) -> tuple[float, float]:
    """Return the minimum and maximum, ignoring rare values that lie far from all others."""
    step = values.size // QUANTILE_SAMPLE_SIZE // 6 * 6 + 1  # coprime with the channel count
    sample = np.sort(values.flat[::step])
    tail_count = min(int(OUTLIER_QUANTILE * len(sample)) + 3, (len(sample) - 1) // 2)
    low, high = float(sample[tail_count]), float(sample[-1 - tail_count])
    margin = OUTLIER_MARGIN_SPANS * (high - low)
    return (
        float(values.min(initial=low, where=values >= low - margin)),
        float(values.max(initial=high, where=values <= high + margin)),
    )
