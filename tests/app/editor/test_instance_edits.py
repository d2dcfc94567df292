import numpy as np
import pytest

from cocut import CocutError, Photo
from cocut.editor.instance_edits import InstanceOperation, build_instance_marks
from cocut.editor.masks import LabelMap
from cocut.formats.encode import encode_png
from cocut.inputs.editor_edits import build_seed

SHAPE = (100, 200)


def apply_operation(operation, points, ids, labels=None):
    labels = (ids > 0).astype(np.uint8) if labels is None else labels
    label_map = LabelMap(encode_png(labels), ["cat", "dog"], encode_png(ids))
    marks = build_instance_marks(InstanceOperation(operation), np.array(points), label_map, SHAPE)
    return build_seed(Photo("a", np.zeros((*SHAPE, 3), np.uint8)), marks)


@pytest.fixture
def ids():
    """Instance 1 is a U that lies on its side, and instance 2 is two squares."""
    ids = np.zeros(SHAPE, np.uint16)
    ids[10:90, 10:100] = 1
    ids[30:70, 30:100] = 0
    ids[10:30, 120:140] = ids[10:30, 170:190] = 2
    return ids


def test_split_leaves_limb_beyond_line_whole(ids):
    seed = apply_operation("split", [(60, 5), (60, 35)], ids)
    result = seed.instances.decompress()
    assert result[20, 50] == result[80, 90] != result[20, 90] != 0
    assert len(np.unique(result[ids > 0])) == 3
    assert (seed.labels.decompress() == 255).all()


def test_split_between_pieces_separates_them(ids):
    result = apply_operation("split", [(155, 10), (155, 30)], ids).instances.decompress()
    assert len({0, result[20, 130], result[20, 180], result[20, 20]}) == 4


def test_delete_spares_touching_instance(ids):
    ids[10:30, 100:120] = 2
    labels = apply_operation("delete", [(130, 20)], ids).labels.decompress()
    assert (labels[ids == 2] == 0).all()
    assert set(labels[ids == 1]) == {1, 255}


@pytest.mark.parametrize(
    ("operation", "points", "message"),
    [
        ("split", [(20, 20)], "Draw a line across"),
        ("split", [(10, 95), (90, 95)], "does not divide"),
        ("join", [(90, 20), (130, 20)], "of one object"),
        ("delete", [(150, 80)], "Click on an instance"),
    ],
)
def test_gesture_without_effect_is_explained(ids, operation, points, message):
    with pytest.raises(CocutError, match=message):
        apply_operation(operation, points, ids, labels=ids.astype(np.uint8))
