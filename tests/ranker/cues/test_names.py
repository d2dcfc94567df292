import numpy as np
from skimage import data

import cocut
from cocut.ranker.methods.classic import ClassicMethod


def test_scores_are_independent_of_cue_insertion_order(monkeypatch):
    query, *pool = (image[::4, ::4] for image in (data.chelsea(), data.coffee(), data.astronaut()))

    def compute_scores():
        ranking = cocut.rank_partners(query, pool, method="classic", k=2, jobs=1)
        return [partner.score for partner in ranking.partners]

    expected = compute_scores()
    compute_cues = ClassicMethod.compute_pair_cues
    monkeypatch.setattr(
        ClassicMethod,
        "compute_pair_cues",
        lambda *arguments: dict(reversed(compute_cues(*arguments).items())),
    )
    assert len(expected) == 2
    assert np.array_equal(compute_scores(), expected)
