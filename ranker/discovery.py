"""Discovery: the distinct objects that photos share, each with seeds that select it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from tempfile import SpooledTemporaryFile

import numpy as np
from scipy.special import expit

from cocut.coseg.cut import cut_mask
from cocut.coseg.deep.appearance import DeepAppearance
from cocut.coseg.deep.region_strokes import Strokes, trace_strokes
from cocut.coseg.deep.regions import Region
from cocut.coseg.method import Method, MethodInputs
from cocut.coseg.seed_masks import build_seed_masks
from cocut.coseg.seeds import DEFAULT_OBJECT_NAME, Seed
from cocut.features.io.photo import Photo
from cocut.features.ops.resize import resize_image, scale_shape_to_area
from cocut.ranker.estimate import ObjectEstimate
from cocut.ranker.estimator import ObjectEstimator
from cocut.ranker.job_count import choose_job_count
from cocut.ranker.methods.deep import DeepMethod
from cocut.ranker.methods.registry import resolve_model
from cocut.ranker.options import Options
from cocut.ranker.parallel.disk_dict import DiskDict
from cocut.ranker.parallel.executor import Executor, LazySequence, unpack_arguments
from cocut.ranker.parallel.local import ThreadExecutor
from cocut.ranker.parallel.threads import limit_threads
from cocut.ranker.pipeline.estimate import PoolEstimates, store_estimates
from cocut.ranker.pipeline.run import MAX_IN_MEMORY_ESTIMATE_BYTES
from cocut.ranker.pool import PhotoRecord, Pool
from cocut.ranker.region_matching import cluster_regions, select_examples
from cocut.ranker.results import Segmentation

EXAMPLE_COUNT = 8
PREVIEW_AREA = 50_000  # pixels
MAX_CHECKED_PHOTOS = 24  # by `has_second_object`
# A second object is a strong candidate if it reaches these fractions of the first one's.
MIN_PHOTO_RATIO, MIN_SCORE_RATIO = 0.3, 0.12
MIN_PHOTO_COUNT = 3


@dataclass(frozen=True, eq=False)
class DiscoveredObject:
    """One thing that several photos show.

    Attributes
    ----------
    photos : those that show it, the clearest first
    score : how prominent and consistent it is, summed over `photos`
    strokes : on up to eight varied example photos
    cutouts : a small RGBA image of each example photo
    """

    photos: tuple[Photo, ...] = field(repr=False)
    score: float
    strokes: Mapping[Photo, Strokes] = field(repr=False)
    cutouts: Mapping[Photo, np.ndarray] = field(repr=False)

    @cached_property
    def seeds(self) -> dict[Photo, Seed]:
        """`strokes` as the seeds of the unnamed object."""
        return {photo: strokes.build_seed() for photo, strokes in self.strokes.items()}


def discover_objects(
    method: Method, records: Sequence[PhotoRecord], executor: Executor, count: int
) -> list[DiscoveredObject]:
    """Return up to `count` objects, best first; none if `method` has no semantic network."""
    if not isinstance(method, DeepMethod):
        return []
    pool = Pool(replace(record, seed=None) for record in records)
    regions = _propose_pool_regions(method, pool, executor)
    clusters = sorted(islice(cluster_regions(regions), 2 * count), key=lambda c: -c.scores.sum())
    objects = []
    for cluster in clusters[:count]:
        members = [pool.records[index] for index in cluster.photo_indices]
        strokes = {
            members[i].photo: trace_strokes(cluster.regions[i], members[i].descriptor.shape)
            for i in select_examples(cluster, EXAMPLE_COUNT)
        }
        cut_example = unpack_arguments(partial(_cut_example, method))
        cutouts = executor.imap(cut_example, list(strokes.items()), "Cutting examples")
        objects.append(
            DiscoveredObject(
                tuple(record.photo for record in members),
                float(cluster.scores.sum()),
                strokes,
                dict(zip(strokes, cutouts, strict=True)),
            )
        )
    return objects


def _propose_pool_regions(method: DeepMethod, pool: Pool, executor: Executor) -> list[list[Region]]:
    """Return each photo's regions. Its nearest photos are its partners."""
    shortlists = pool.find_shortlists(pool.records)
    with SpooledTemporaryFile(MAX_IN_MEMORY_ESTIMATE_BYTES) as file:
        store = DiskDict[PhotoRecord, ObjectEstimate](file)
        request = PoolEstimates(ObjectEstimator(method), store, dict.fromkeys(pool.records, ()))
        store_estimates([request], [store], executor)

        def build_arguments(record: PhotoRecord) -> tuple[Photo, list[DeepAppearance]]:
            partners = shortlists[record][: method.max_partner_count]
            return record.photo, [store[partner].appearance for partner in partners]

        propose = unpack_arguments(partial(_propose_photo_regions, method))
        return list(
            executor.imap(propose, LazySequence(build_arguments, pool.records), "Proposing")
        )


def _propose_photo_regions(
    method: DeepMethod, photo: Photo, partners: Sequence[DeepAppearance]
) -> list[Region]:
    features = method.load_features(photo)
    logits = method.compute_logits(features, MethodInputs(partners))
    return method.propose_regions(features, expit(logits))


def _cut_example(method: DeepMethod, photo: Photo, strokes: Strokes) -> np.ndarray:
    shape = scale_shape_to_area(strokes.shape, PREVIEW_AREA)
    image = resize_image(photo.read_preview(PREVIEW_AREA), shape)
    seed_masks = build_seed_masks(strokes.build_seed(), DEFAULT_OBJECT_NAME, shape)
    problem = method.with_preview_area(PREVIEW_AREA).build_cut_problem(
        method.load_features(photo), image, MethodInputs((), seed_masks, is_seeded=True)
    )
    mask, _ = cut_mask(problem.energy, shape, seed_masks)
    return np.dstack([image, 255 * mask.view(np.uint8)])


@limit_threads()
def has_second_object(options: Options, results: Sequence[Segmentation]) -> bool:
    """Return whether a sample of a run without seeds shares a second prominent object."""
    model = resolve_model(options)
    if model.implementation != "deep" or model.references:
        return False
    method = DeepMethod.from_options(model, options)

    def propose_regions(result: Segmentation) -> list[Region]:
        return method.propose_regions(method.load_features(result.photo), result.mask)

    sample = results[:: -(-len(results) // MAX_CHECKED_PHOTOS)]
    executor = ThreadExecutor(options.jobs or choose_job_count([r.photo for r in sample]))
    regions = list(executor.imap(propose_regions, sample, "Proposing"))
    scores = sorted((c.scores for c in islice(cluster_regions(regions), 4)), key=sum, reverse=True)
    return any(
        len(other) >= max(MIN_PHOTO_COUNT, MIN_PHOTO_RATIO * len(scores[0]))
        and other.sum() >= MIN_SCORE_RATIO * scores[0].sum()
        for other in scores[1:]
    )
