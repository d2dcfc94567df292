"""A partner's score in plain words, and as an expected gain in IoU."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from cocut.ranker.cues.names import CUE_NAMES
from cocut.ranker.results import Partner

MAX_REASON_COUNT = 3
MIN_REASON_CONTRIBUTION = 0.03  # in units of the score
MIN_SAME_OBJECT_PROBABILITY = 0.5
# The RankSVM fits only the order of partners. benchmarks/partner_gain.py measures these slopes.
IOU_PER_SCORE = {"deep": 0.053, "classic": 0.078}
NO_GOOD_PARTNER_MESSAGE = (
    "No photo of the pool is a good partner: even the best probably show another object."
)


class CueGroup(NamedTuple):
    """Correlated cues. Their weights partly cancel, so only their sum has a meaning."""

    positive_reason: str
    negative_reason: str
    cue_names: str  # separated by spaces


CUE_GROUPS = (
    CueGroup(
        "its object matches well",
        "its object matches poorly",
        "same_object embedding_similarity object_similarity match_quality match_coverage "
        "reciprocity trial_similarity trial_presence trial_match typicality trial_typicality "
        "gradient_similarity object_distance",
    ),
    CueGroup(
        "a trial cut with it is clean",
        "a trial cut with it is doubtful",
        "trial_uncertainty trial_area trial_components trial_overlap trial_salience "
        "pool_area pool_salience",
    ),
    CueGroup(
        "it agrees with other estimates of the mask",
        "it disagrees with other estimates of the mask",
        "trial_agreement trial_own_agreement trial_constancy pool_agreement",
    ),
    CueGroup(
        "its own mask is a good example",
        "its own mask is a poor example",
        "separability cut_uncertainty components object_area partner_overlap",
    ),
    CueGroup(
        "its background helps",
        "its background does not help",
        "background_similarity background_gradients background_distance gist_distance "
        "confusion camouflage",
    ),
    CueGroup("its colours help", "its colours do not help", "colour_similarity"),
    CueGroup(
        "its shape and size help",
        "its shape and size do not help",
        "shape_similarity size_difference place_similarity",
    ),
    CueGroup("it is marked", "it is not marked", "marked"),
)


@dataclass(frozen=True)
class Explanation:
    """Why a partner has its score.

    `expected_gain` is the query's mean IoU with this partner alone, minus that with a partner of
    score 0, which is an average candidate of the training pools. It is not a gain over having no
    partner, and the gains of several partners do not add up. It is None for an uncalibrated method.
    """

    reasons: tuple[str, ...]  # by decreasing absolute contribution to the score
    expected_gain: float | None
    is_good: bool  # whether the partner probably shows the query's object

    def format_gain(self) -> str:
        """Return `expected_gain` as in "+0.03", or "" if it is unknown."""
        return "" if self.expected_gain is None else f"{self.expected_gain:+z.2f}"

    def format_reasons(self) -> str:
        return "; ".join(self.reasons)

    def __str__(self) -> str:
        gain = self.format_gain()
        return self.format_reasons() + (gain and f" (expected gain {gain} IoU)")


def explain_partner(partner: Partner) -> Explanation:
    is_good = partner.same_object_probability >= MIN_SAME_OBJECT_PROBABILITY
    reasons = _list_reasons(partner.cues) if is_good else ("it probably shows another object",)
    return Explanation(reasons, _compute_expected_gain(partner), is_good)


def has_good_partner(partners: Iterable[Partner]) -> bool:
    return any(explain_partner(partner).is_good for partner in partners)


def _list_reasons(cues: Mapping[str, float]) -> tuple[str, ...]:
    contributions = {
        group: sum(cues.get(name, 0) for name in group.cue_names.split()) for group in CUE_GROUPS
    }
    reasons = tuple(
        group.positive_reason if value > 0 else group.negative_reason
        for group, value in sorted(contributions.items(), key=lambda item: -abs(item[1]))
        if abs(value) >= MIN_REASON_CONTRIBUTION
    )
    return reasons[:MAX_REASON_COUNT] or ("it is an average candidate",)


def _compute_expected_gain(partner: Partner) -> float | None:
    for method, slope in IOU_PER_SCORE.items():
        if partner.cues.keys() >= set(CUE_NAMES[method]):
            return slope * partner.score
    return None
