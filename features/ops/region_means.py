"""Averaging over the regions of a label map."""

import numpy as np


def compute_region_means(regions: np.ndarray, values: np.ndarray, count: int = 0) -> np.ndarray:
    """Return (regions,) means of per-pixel `values`, or (regions, C) means of (H, W, C) `values`.

    There are at least `count` regions, and the mean of an empty one is 0.
    """
    if values.ndim == 3:
        return np.column_stack(
            [compute_region_means(regions, plane, count) for plane in values.transpose(2, 0, 1)]
        )
    flat = regions.ravel()
    sizes = np.bincount(flat, minlength=count).clip(1)
    return (np.bincount(flat, values.ravel(), count) / sizes).astype(np.float32)
