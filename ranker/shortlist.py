"""Nearest-neighbour search over embeddings, which limits the candidates that are ranked."""

from collections.abc import Iterator, Sequence

import numpy as np

from cocut.features.global_descriptor import GlobalDescriptor

SHORTLIST_SIZE = 32
MAX_SHORTLIST_RANK = 128
COSINES_PER_BLOCK = 2**23
MAX_COSINE_ERROR = 1e-4  # of a float32 matrix product
# benchmarks/speed_neighbours.py measures the time and the recall that these give.
MIN_APPROXIMATE_COUNT = 50_000  # of both queries and photos; with fewer, exact search is faster
HNSW_LINK_COUNT, HNSW_CONSTRUCTION_WIDTH, HNSW_SEARCH_WIDTH = 12, 64, 160


def find_nearest(
    queries: Sequence[GlobalDescriptor],
    embeddings: np.ndarray,
    fingerprints: np.ndarray,
    count: int,
) -> Iterator[np.ndarray]:
    """Yield for each query the rows of its `count` nearest photos, without copies of the query.

    The rounding of a search depends on the row order, so it only preselects rows. They are then
    sorted by exact cosine and fingerprint.

    Parameters
    ----------
    embeddings : (N, D) unit vectors
    fingerprints : (N,) bytes
    """
    is_large = min(len(queries), len(embeddings)) >= MIN_APPROXIMATE_COUNT
    search = search_approximately if is_large else search_exactly
    for query, rows in zip(queries, search(queries, embeddings, fingerprints, count), strict=True):
        exact_cosines = (embeddings[rows] * query.embedding.astype(float)).sum(axis=1)
        yield rows[np.lexsort((fingerprints[rows], -exact_cosines))[:count]]


def search_exactly(
    queries: Sequence[GlobalDescriptor],
    embeddings: np.ndarray,
    fingerprints: np.ndarray,
    count: int,
) -> Iterator[np.ndarray]:
    """Yield for each query an unsorted superset of its `count` nearest rows."""
    block_size = max(COSINES_PER_BLOCK // len(embeddings), 1)
    for start in range(0, len(queries), block_size):
        block = queries[start : start + block_size]
        products = np.stack([query.embedding for query in block]) @ embeddings.T
        for query, cosines in zip(block, products, strict=True):
            yield _preselect_rows(cosines, fingerprints, query.fingerprint.encode(), count)


def search_approximately(
    queries: Sequence[GlobalDescriptor],
    embeddings: np.ndarray,
    fingerprints: np.ndarray,
    count: int,
) -> Iterator[np.ndarray]:
    """Yield for each query about `count` near rows from an HNSW graph, one row per fingerprint.

    One thread inserts the rows in the order of their fingerprints, so the graph is reproducible.
    """
    import voyager

    _, unique_rows = np.unique(fingerprints, return_index=True)
    index = voyager.Index(
        voyager.Space.InnerProduct, embeddings.shape[1], HNSW_LINK_COUNT, HNSW_CONSTRUCTION_WIDTH
    )
    index.add_items(embeddings[unique_rows], num_threads=1)
    neighbour_count = min(count + 1, len(unique_rows))  # one may be the query
    width = max(HNSW_SEARCH_WIDTH, neighbour_count)
    for query in queries:
        try:
            rows = unique_rows[index.query(query.embedding, neighbour_count, 1, width)[0]]
        except voyager.RecallError:  # too few rows are reachable in the graph
            (rows,) = search_exactly([query], embeddings, fingerprints, count)
        yield rows[fingerprints[rows] != query.fingerprint.encode()]


def _preselect_rows(
    cosines: np.ndarray, fingerprints: np.ndarray, query_fingerprint: bytes, count: int
) -> np.ndarray:
    """Return a superset of the best `count` rows whose fingerprint is not the query's."""
    copy_count = 1
    while True:
        pivot = max(len(cosines) - count - copy_count, 0)
        rows = np.flatnonzero(cosines >= np.partition(cosines, pivot)[pivot] - MAX_COSINE_ERROR)
        other_rows = rows[fingerprints[rows] != query_fingerprint]
        if len(rows) - len(other_rows) <= copy_count:
            return other_rows
        copy_count = len(rows) - len(other_rows)


def find_shortlists(
    queries: Sequence[GlobalDescriptor],
    embeddings: np.ndarray,
    fingerprints: np.ndarray,
    partner_count: int | None = None,
) -> Iterator[np.ndarray]:
    """Yield for each query the rows of its nearest photos, then of ever sparser farther ones.

    Farther photos show the object on other backgrounds, which separates the two.
    """
    size = max(SHORTLIST_SIZE, 2 * (partner_count or 0))
    for rows in find_nearest(queries, embeddings, fingerprints, max(MAX_SHORTLIST_RANK, size)):
        if len(rows) > size:
            offsets = (len(rows) - size) * np.linspace(0, 1, size) ** 4
            rows = rows[np.arange(size) + offsets.astype(int)]
        yield rows
