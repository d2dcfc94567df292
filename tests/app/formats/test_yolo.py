from pathlib import Path

import pytest

from cocut import CocutError
from cocut.coseg.seeds import Box
from cocut.inputs.run_inputs import load_run_inputs


@pytest.fixture
def load_labels(write_image):
    write_image("images/train/a.jpg")
    write_image("images/val/a.jpg")
    Path("labels/train").mkdir(parents=True)

    def load_labels(text):
        Path("labels/train/a.txt").write_text(text)
        ((photo, seed),) = load_run_inputs("images", annotations="labels").seeds.items()
        assert photo.name == "train/a.jpg"
        return seed

    return load_labels


@pytest.mark.parametrize("names", ["[cat, dog]", "\n  0: cat\n  1: dog"])
@pytest.mark.parametrize("confidence", ["", " 0.9"])
def test_box_is_named_from_data_yaml(load_labels, names, confidence):
    Path("data.yaml").write_text(f"names: {names}")
    seed = load_labels(f"1 0.25 0.5 0.5 0.25{confidence}\n")
    assert (seed.names, seed.boxes) == (("dog",), (Box(1, 0, 15, 30, 25),))


def test_empty_file_is_all_background(load_labels):
    assert not load_labels("").labels.decompress().any()


@pytest.mark.parametrize("line", ["cat 0.5 0.5 0.1 0.1", "0 30 20 10 10", "0 nan 0 0 0"])
def test_invalid_line_is_named(load_labels, line):
    with pytest.raises(CocutError, match=r"a\.txt: line 2"):
        load_labels(f"0 0.5 0.5 0.1 0.1\n{line}")


def test_invalid_data_yaml_gives_one_line_error(load_labels):
    Path("data.yaml").write_text("names: [cat")
    with pytest.raises(CocutError, match=r"data\.yaml: [^\n]*$"):
        load_labels("0 0.5 0.5 0.1 0.1")
