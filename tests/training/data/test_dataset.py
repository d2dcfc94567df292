import numpy as np

from cocut.coseg.label_map import CompressedLabelMap
from cocut.features.global_descriptor import GlobalDescriptor
from cocut.features.io.photo import Photo
from cocut.ranker.parallel.local import ThreadExecutor
from cocut.training.data.dataset import build_dataset
from cocut.training.data.examples import Example, get_class_name


def make_example(group, intensity, source="set"):
    """Return an example of a grey square on black."""
    mask = np.pad(np.ones((20, 20), np.uint8), 10)
    photo = Photo(f"{group}/{intensity}", (intensity * mask)[..., None].repeat(3, axis=2))
    return Example(
        photo,
        CompressedLabelMap.compress(mask),
        source,
        group,
        get_class_name(group, {"jet": "plane"}),
    )


class DigestMethod:
    def load_descriptor(self, photo):
        return GlobalDescriptor(photo.digest, photo.shape, *3 * [np.zeros(1)])


def test_select_disjoint_examples_excludes_test_classes_and_photos():
    groups = ["kite_1", "kite_2", "jet", "plane", *"abcdefghijklmn"]
    examples = [
        make_example(group, 5 * i + n + 1) for i, group in enumerate(groups) for n in range(2)
    ]
    examples += [make_example(group, 200) for group in "abcd"]  # one photo in four groups
    held_out = [make_example("jet", 250, "held_out")]
    dataset = build_dataset(DigestMethod(), examples, ThreadExecutor(1), 0, held_out)

    assert (
        any(example.originals for example in dataset.training_examples)
        and held_out[0] not in dataset.training_examples
    )
    for names in ({"kite_1", "kite_2"}, {"jet", "plane"}):
        assert len({fold for example, fold in dataset.folds.items() if example.group in names}) == 1
    for fold in range(4):
        tested = [example for example in dataset.examples if dataset.folds[example] == fold]
        used = [
            original
            for example in dataset.select_disjoint_examples(tested)
            for original in (example, *example.originals)
        ]
        assert used
        assert not {example.class_name for example in used} & {
            example.class_name for example in tested
        }
        assert not {example.photo.digest for example in used} & {
            example.photo.digest for example in tested
        }


def test_get_class_name_ignores_case_and_whitespace():
    assert get_class_name("Goose_2", {" GOOSE ": "bird"}) == "bird"
