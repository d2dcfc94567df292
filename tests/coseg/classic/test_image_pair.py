from itertools import product

import numpy as np
import pytest
from skimage.data import chelsea

from cocut import Parameters
from cocut.coseg.classic import image_pair
from cocut.coseg.classic.gmm import compute_colour_logits, fit_colour_models
from cocut.coseg.classic.image_pair import PairImage, build_paired_energy, match_sites
from cocut.coseg.classic.single_image import build_single_image_edges
from cocut.coseg.energy import Energy
from cocut.coseg.graph_cut import minimize_energy
from cocut.features.sift import compute_dense_sift


def make_pair_image(rng, sites):
    shape = image_pair.BLOCK_SIZE * sites[0], image_pair.BLOCK_SIZE * sites[1]
    lab, sift = (rng.integers(100, 160, size, np.uint8) for size in ((*shape, 3), (*sites, 128)))
    return PairImage(lab, 3 * rng.normal(size=shape), sift)


def test_paired_energy_is_sum_of_four_terms():
    rng = np.random.default_rng(0)
    query, source = make_pair_image(rng, (2, 3)), make_pair_image(rng, (3, 2))
    match, quality = match_sites(query, source)
    step = image_pair.QUERY_SAMPLE_STRIDE
    models = fit_colour_models(
        np.vstack([query.colours[::step], source.colours]),
        np.concatenate([query.logits.ravel()[::step], source.logits.ravel()]) > 0,
    )

    def compute_reference_energy(*labels):
        total = 0
        for image, mask, weight in zip(
            (query, source), labels, (1, image_pair.SOURCE_UNARY_WEIGHT), strict=True
        ):
            total += Energy(weight * image.logits.ravel(), build_single_image_edges(image.lab))(
                mask.ravel()
            )
            total -= 0.7 * compute_colour_logits(models, image.colours) @ mask.ravel()
        for row, column in np.ndindex(6, 9):
            site = row // 3 * 3 + column // 3
            source_row, source_column = divmod(match[site], 2)
            other = labels[1][3 * source_row + row % 3, 3 * source_column + column % 3]
            total += 5 * quality[site] * (labels[0][row, column] != other)
        return total

    energy = build_paired_energy(query, source, Parameters(joint=0.7, matching=5))
    gaps = [
        energy(labels)
        - compute_reference_energy(labels[:54].reshape(6, 9), labels[54:].reshape(9, 6))
        for labels in rng.random((20, 108)) < 0.5
    ]
    assert np.ptp(gaps) < 1e-3  # they differ by a constant


@pytest.mark.parametrize("random_state", range(3))
def test_paired_cut_matches_brute_force(random_state, monkeypatch):
    monkeypatch.setattr(image_pair, "BLOCK_SIZE", 1)
    rng = np.random.default_rng(random_state)
    images = make_pair_image(rng, (2, 3)), make_pair_image(rng, (2, 2))
    energy = build_paired_energy(*images, Parameters(joint=0.2))
    expected = min(energy(np.array(labels)) for labels in product([False, True], repeat=10))
    assert energy(minimize_energy(energy)) == pytest.approx(expected)


def test_match_sites_recovers_translation():
    crops = chelsea()[50:210, 100:260], chelsea()[58:218, 116:276]
    blank = np.zeros((60, 60, 3), np.uint8), np.zeros((60, 60))
    match, _ = match_sites(
        *(PairImage(*blank, compute_dense_sift(crop, (20, 20))) for crop in crops)
    )
    sites = np.arange(400).reshape(20, 20)
    assert (match.reshape(20, 20)[1:, 2:] == sites[:-1, :-2]).mean() > 0.9
