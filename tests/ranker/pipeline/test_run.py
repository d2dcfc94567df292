"""`segment_photos` with the classic method, on red discs and blue squares."""

import numpy as np
import pytest
from helpers import compute_iou

from cocut.coseg.label_map import UNMARKED, CompressedLabelMap
from cocut.coseg.seeds import Box, Seed
from cocut.features.io.photo import Photo
from cocut.models.errors import CocutError
from cocut.ranker import shortlist
from cocut.ranker.methods.classic import ClassicMethod
from cocut.ranker.options import Options
from cocut.ranker.pipeline.retrieve import PartnerOverrides
from cocut.ranker.pipeline.run import segment_photos

ROWS, COLUMNS = np.mgrid[:90, :120]
DISC = np.hypot(ROWS - 45, COLUMNS - 55) < 24
SQUARE = (abs(ROWS - 14) < 8) & (abs(COLUMNS - 104) < 8)


@pytest.fixture(scope="module")
def photos():
    rng, photos = np.random.default_rng(0), []
    for index, colour in enumerate([(60, 140, 60), (150, 150, 150), (170, 160, 90), (40, 50, 40)]):
        image = np.full((90, 120, 3), colour, float)
        image[DISC], image[SQUARE] = (210, 30, 30), (30, 40, 220)
        photos.append(Photo(str(index), rng.normal(image, 5).clip(0, 255).astype(np.uint8)))
    return photos


def segment(photos, seeds=None, options=None, **arguments):
    options = Options(method="classic", quality="fast", jobs=1, **options or {})
    return segment_photos(photos, None, seeds or {}, options, **arguments).photos


def make_seed(boxes=(), absent_names=(), background=np.s_[:0], **strokes):
    """Mark one pixel row of each object: `name=(row, left, right)`."""
    labels = np.full(DISC.shape, UNMARKED, np.uint8)
    labels[background] = 0
    for label, (row, left, right) in enumerate(strokes.values(), 1):
        labels[row, left:right] = label
    return Seed(CompressedLabelMap.compress(labels), tuple(strokes), False, boxes, absent_names)


def get_partners(segmentation):
    return [partner.photo for partner in segmentation.partners]


@pytest.mark.parametrize("strategy", ["ranker", "gist"])
def test_rejected_partner_is_replaced_and_pinned_one_is_added(photos, strategy):
    options = {"k": 1, "partners": strategy}
    (best,) = get_partners(segment(photos, options=options)[0])
    rejection = {photos[0]: PartnerOverrides(rejected=[best])}
    (second,) = get_partners(segment(photos, options=options, partner_overrides=rejection)[0])
    assert second is not best
    pin = {photos[0]: PartnerOverrides(pinned=[second])}
    assert get_partners(segment(photos, None, options, partner_overrides=pin)[0]) == [best, second]


def test_pinned_partner_need_not_be_shortlisted(photos, monkeypatch):
    monkeypatch.setattr(shortlist, "SHORTLIST_SIZE", 1)
    overrides = {photos[0]: PartnerOverrides(pinned=[*photos[1:], Photo("deleted", b"")])}
    assert set(get_partners(segment(photos, partner_overrides=overrides)[0])) == set(photos[1:])


def test_rejecting_every_partner_keeps_the_object(photos):
    overrides = {photos[1]: PartnerOverrides(rejected=photos)}
    seeds = {photos[0]: make_seed(disc=(45, 40, 70))}
    result = segment(photos, seeds, partner_overrides=overrides)[1]
    assert not result.partners
    assert result.present
    assert result.mask[DISC].mean() > 0.9


@pytest.mark.parametrize(("strategy", "count"), [("all", 3), ("none", 0)])
def test_partner_strategy_sets_partner_count(photos, strategy, count):
    for result in segment(photos, options={"partners": strategy}):
        assert len(set(get_partners(result)) - {result.photo}) == count


@pytest.mark.parametrize(
    ("object_names", "disc_label"), [((), 1), (["square", "disc"], 2), (["square"], 2)]
)
def test_object_names_set_label_order(photos, object_names, disc_label):
    seeds = {photos[0]: make_seed(square=(14, 99, 110), disc=(45, 40, 70))}
    for result in segment(photos[:2], seeds, object_names=object_names):
        assert result.objects[disc_label - 1].name == "disc"
        assert result.labels[45, 55] == disc_label


def test_unseeded_object_is_cut_beside_seeded_one(photos):
    seeds = {photos[0]: make_seed(square=(14, 99, 110), background=np.s_[45])}
    for result in segment(photos, seeds, object_names=["shared", "square"])[1:]:
        assert compute_iou(result.labels == 1, DISC) > 0.9
        assert result.labels[14, 104] == 2


def test_seeded_object_wins_overlap_with_unseeded_one(photos):
    seeds = {photos[0]: make_seed(disc=(45, 40, 70))}
    for result in segment(photos, seeds, object_names=["shared", "disc"]):
        assert (result.labels[DISC] == 2).mean() > 0.95


def test_features_are_loaded_once_per_stage_for_all_objects(photos, monkeypatch):
    loaded, load_features = [], ClassicMethod.load_features

    def record_load(method, photo):
        loaded.append(photo)
        return load_features(method, photo)

    monkeypatch.setattr(ClassicMethod, "load_features", record_load)
    seeds = {photos[0]: make_seed(square=(14, 99, 110), disc=(45, 40, 70))}
    segment(photos, seeds, object_names=["shared"])
    assert loaded.count(photos[1]) == 3  # estimate, refine, cut


def test_two_unseeded_objects_raise(photos):
    with pytest.raises(CocutError, match="at most one object"):
        segment(photos, object_names=["first", "second"])


def test_object_declared_absent_is_not_cut(photos):
    result = segment(photos, {photos[0]: make_seed(absent_names=("object",))})[0]
    assert not result.mask.any()
    assert result.confidence == 1


def test_object_in_tiny_box_survives_min_area(photos):
    seed = Seed(make_seed().labels, boxes=(Box(1, 96, 6, 113, 23),))
    result = segment(photos[:1], {photos[0]: seed}, {"min_area": 5000})[0]
    assert result.mask[SQUARE].mean() > 0.8


def test_no_readable_photo_raises_with_cause():
    with pytest.raises(CocutError, match=r"none of the photos is readable \(bad\.jpg: "):
        segment([Photo("bad.jpg", b"text")])


def test_other_error_aborts_even_if_it_starts_with_the_path(photos, monkeypatch):
    def load_descriptor(_, photo):
        raise CocutError(f"{photo.path}: the network failed")

    monkeypatch.setattr(ClassicMethod, "load_descriptor", load_descriptor)
    with pytest.raises(CocutError, match=r"^0: the network failed"):
        segment(photos)
