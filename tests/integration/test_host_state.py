import subprocess
import sys

from helpers import TIMEOUT_SECONDS

SCRIPT = """
import warnings
from concurrent.futures import ThreadPoolExecutor

import cv2, joblib, numpy as np
import scipy.ndimage, scipy.sparse, scipy.special, skimage.segmentation  # these add filters
from PIL import Image
from threadpoolctl import threadpool_info

def get_host_state():
    limits = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
    return Image.MAX_IMAGE_PIXELS, cv2.getNumThreads(), limits, list(warnings.filters)

expected = get_host_state()
import cocut

def count_segmented_photos(jobs):
    photos = list(np.random.default_rng(0).integers(256, size=(30, 24, 32, 3), dtype=np.uint8))
    result = cocut.segment(photos[:4] if jobs == 1 else photos, method="classic", jobs=jobs)
    return len(result.photos)

assert list(ThreadPoolExecutor(3).map(count_segmented_photos, [1, 2, 3])) == [4, 30, 30]
assert get_host_state() == expected, (get_host_state(), expected)
"""


def test_concurrent_segment_calls_finish_and_restore_host_state():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, timeout=TIMEOUT_SECONDS)
