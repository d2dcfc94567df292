import tracemalloc
from tempfile import TemporaryFile

import numpy as np

from cocut.ranker.parallel.disk_dict import DiskDict


def test_disk_dict_returns_values_and_holds_few_in_memory():
    with TemporaryFile() as file:
        mappings = DiskDict(file), DiskDict(file)
        tracemalloc.start()
        for key in range(4000):
            mappings[key % 2][key] = np.full(1000, key)
        assert all((mappings[key % 2][key] == key).all() for key in range(4000))
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak_bytes < 4000 * 8000 / 4
