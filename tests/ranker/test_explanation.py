from collections import Counter
from pathlib import Path

import pytest

from cocut import Partner, Photo
from cocut.ranker.cues.names import CUE_NAMES
from cocut.ranker.explanation import CUE_GROUPS, explain_partner, has_good_partner

ALL_CUE_NAMES = {"same_object"}.union(*CUE_NAMES.values())


def create_partner(method="deep", probability=0.9, **contributions):
    cues = dict.fromkeys(CUE_NAMES[method], 0.0) | contributions
    return Partner(Photo("a.jpg", Path("a.jpg")), sum(cues.values()), cues, probability)


def test_every_cue_is_in_exactly_one_group():
    grouped = Counter(name for group in CUE_GROUPS for name in group.cue_names.split())
    assert grouped == Counter(ALL_CUE_NAMES)


def test_explain_partner_sums_correlated_cues_and_sorts_by_magnitude():
    partner = create_partner(
        object_similarity=-0.5, match_quality=0.7, trial_area=-0.3, colour_similarity=0.01
    )
    assert explain_partner(partner).reasons == (
        "a trial cut with it is doubtful",
        "its object matches well",
    )


def test_explain_partner_does_not_praise_the_match_of_another_object():
    partner = create_partner(probability=0.1, match_quality=0.4)
    assert explain_partner(partner).reasons == ("it probably shows another object",)
    assert not has_good_partner([partner])
    assert has_good_partner([partner, create_partner()])


@pytest.mark.parametrize("method", ["deep", "classic"])
def test_expected_gain_has_the_sign_of_the_score(method):
    worse, average, better = (
        explain_partner(create_partner(method, match_quality=score)) for score in (-1, -1e-9, 1)
    )
    assert worse.expected_gain < 0 < better.expected_gain
    assert str(average) == "it is an average candidate (expected gain +0.00 IoU)"


def test_uncalibrated_method_has_no_expected_gain():
    assert str(explain_partner(create_partner("format1", marked=1))) == "it is marked"
