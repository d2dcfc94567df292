"""A method bound to one object: the per-photo operations that every stage is built from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cocut.coseg.label_map import MAX_OBJECTS
from cocut.coseg.method import Method, MethodInputs
from cocut.coseg.seed_masks import build_seed_masks
from cocut.coseg.seeds import DEFAULT_OBJECT_NAME, Seed
from cocut.features.ops.resize import scale_shape_to_area
from cocut.models.errors import CocutError
from cocut.models.weights import MlpWeights, RankSvmWeights
from cocut.ranker.estimate import ObjectEstimate, build_estimate, compute_cues
from cocut.ranker.pool import PhotoRecord
from cocut.ranker.ranksvm import CandidateScores, score_cues


@dataclass(frozen=True)
class ObjectEstimator[Features, Appearance]:
    """Estimates the object `name` from its seeds or, unless `is_seeded`, as the shared object."""

    method: Method[Features, Appearance]
    name: str = DEFAULT_OBJECT_NAME
    is_seeded: bool = False

    def get_head_name(self, head: str) -> str:
        """Return the model file's key of `head`, which has a seeded and a shared variant."""
        return f"{head}_{'seeded' if self.is_seeded else 'shared'}"

    def get_head(self, head: str) -> MlpWeights:
        return self.method.model.get_weights(self.get_head_name(head), MlpWeights)

    def is_marked_in(self, record: PhotoRecord) -> bool:
        return record.seed is not None and self.name in record.seed.marked_names

    def build_inputs(
        self, record: PhotoRecord, partners: Sequence[ObjectEstimate[Appearance]]
    ) -> MethodInputs[Appearance]:
        shape = scale_shape_to_area(record.descriptor.shape, self.method.working_area)
        seed_masks = build_seed_masks(record.seed, self.name, shape) if record.seed else None
        appearances = [partner.appearance for partner in partners]
        return MethodInputs(appearances, seed_masks, self.is_seeded)

    def estimate_object(
        self,
        record: PhotoRecord,
        features: Features,
        partners: Sequence[ObjectEstimate[Appearance]] = (),
    ) -> ObjectEstimate[Appearance]:
        """Estimate the object from `partners` and the seed or, without them, by salience."""
        inputs, seed = self.build_inputs(record, partners), record.seed
        if not self.is_seeded and seed and seed.marked_names and not seed.is_complete:
            # Marks of another object must not change the shared object in the other photos.
            inputs = replace(inputs, seed_masks=None)
        if inputs.partners or inputs.seed_masks:
            logits = self.method.compute_logits(features, inputs)
        else:
            logits = self.method.compute_prior_logits(features)
        appearance = self.method.fit_appearance(features, logits, inputs.seed_masks)
        estimate = build_estimate(record.descriptor, appearance, logits, inputs.seed_masks)
        return replace(
            estimate, shows_marked_class=self.method.shows_marked_class(features, inputs)
        )

    def score_candidates(
        self, query: ObjectEstimate[Appearance], candidates: Sequence[ObjectEstimate[Appearance]]
    ) -> CandidateScores | None:
        """Return the ranker's scores, or None if there are no `candidates`."""
        if not candidates:
            return None
        cues = compute_cues(self.method, query, candidates)
        ranker = self.method.model.get_weights(self.get_head_name("ranker"), RankSvmWeights)
        return score_cues(self.get_head("sharing"), ranker, cues, query)


def create_estimators(
    method: Method, seeds: Sequence[Seed], object_names: Sequence[str] = ()
) -> list[ObjectEstimator]:
    """Return one estimator per object in label order: `object_names`, then other seeded names.

    One of `object_names` may have no seed. It is the shared object, as in a run without seeds.
    """
    seeded_names = {name for seed in seeds for name in seed.marked_names}
    names = list(dict.fromkeys([*object_names, *sorted(seeded_names)])) or [DEFAULT_OBJECT_NAME]
    if len(names) > MAX_OBJECTS:
        raise CocutError(f"the seeds name {len(names)} objects; the limit is {MAX_OBJECTS}")
    if len(unseeded := [name for name in names if name not in seeded_names]) > 1:
        raise CocutError(f"at most one object can have no seed, but these have none: {unseeded}")
    return [ObjectEstimator(method, name, name in seeded_names) for name in names]
