from types import SimpleNamespace

import numpy as np

from cocut.ranker.ranksvm import CandidateScores, select_partners


def select(totals, logits, embedding_axes, k=None, marked=()):
    scores = CandidateScores(("cue",), np.array(totals, float)[:, None], np.array(logits, float))
    candidates = [
        SimpleNamespace(
            descriptor=SimpleNamespace(embedding=np.eye(20)[axis]),
            source_cues={"marked": axis in marked},
        )
        for axis in embedding_axes
    ]
    return select_partners(scores, candidates, k)


def test_select_partners_includes_distractors_only_to_reach_k():
    arguments = [1, 3, 2, 0], [5, 4, -5, -6], [0, 1, 2, 3]
    assert select(*arguments) == [1, 0]
    assert select(*arguments, k=3) == [1, 2, 0]
    assert select(*arguments, k=9) == [1, 2, 0, 3]


def test_select_partners_excludes_logits_far_below_the_best():
    assert select([3, 2, 1], [20, 1, 3], range(3)) == [0, 2]


def test_select_partners_returns_best_candidate_if_none_matches():
    assert select([3, 2, 1], [-9, -4, -7], range(3)) == [1]


def test_select_partners_skips_near_duplicates():
    arguments = [9, 8, 7, 1], [5, 5, 5, 5], [0, 0, 0, 1]
    assert select(*arguments) == select(*arguments, k=2) == [0, 3]
    assert select(*arguments, k=3) == [0, 1, 3]


def test_select_partners_reserves_seeded_candidate():
    assert select(range(20, 0, -1), 20 * [5], range(20), marked=[19]) == [*range(15), 19]
