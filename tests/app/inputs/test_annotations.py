"""labelme and COCO files."""

import json
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from skimage.measure import grid_points_in_poly

from cocut import CocutError
from cocut.coseg.seeds import Box
from cocut.formats import json_files
from cocut.inputs import annotations
from cocut.inputs.run_inputs import load_run_inputs

SQUARE = [[10, 10], [19, 10], [19, 19], [10, 19]]
FILLED = np.zeros((40, 60), np.uint8)
FILLED[10:20, 10:20] = 1


def build_labelme(*shapes, path="a.jpg"):
    shapes = [{"label": name, "shape_type": kind, "points": xy} for name, kind, xy in shapes]
    return {"shapes": shapes, "imagePath": path, "imageHeight": 40, "imageWidth": 60}


def build_coco(*annotations, files=("a.jpg",)):
    return {
        "images": [
            {"id": n, "file_name": f, "height": 40, "width": 60} for n, f in enumerate(files)
        ],
        "categories": [{"id": 3, "name": "unused"}, {"id": 0, "name": "chat é"}],
        "annotations": [{"image_id": 0, "category_id": 0, **fields} for fields in annotations],
    }


@pytest.fixture
def read_seed(write_image):
    write_image("in/a.jpg")

    def read_seed(document, encoding="utf-8", **seeds):
        Path("notes.json").write_text(json.dumps(document, ensure_ascii=False), encoding)
        (seed,) = load_run_inputs("in", annotations="notes.json", **seeds).seeds.values()
        return seed

    return read_seed


@pytest.mark.parametrize(
    "document",
    [
        build_labelme(("chat é", "polygon", SQUARE), path="C:\\Users\\me\\A.JPG"),
        build_labelme(
            ("chat e\N{COMBINING ACUTE ACCENT} ", None, SQUARE), path="..\\photos\\a.png"
        ),
        build_coco(
            {"segmentation": [[10, 10, 20, 10, 20, 20, 10, 20]]}, files=["x\\a.jpg", "b.jpg"]
        ),
        build_coco({"segmentation": {"size": [40, 60], "counts": [410, *[10, 30] * 9, 10, 1620]}}),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_polygon_gives_complete_mask(read_seed, document, encoding):
    seed = read_seed(document, encoding)
    assert (seed.names, seed.is_complete) == (("chat é",), True)
    assert np.array_equal(seed.labels.decompress(), FILLED)


@pytest.mark.parametrize(
    "document",
    [
        build_labelme(("cat", "rectangle", [[19, 19], [10, 10]])),
        build_coco({"segmentation": [], "bbox": [10, 10, 10, 10]}),
    ],
)
def test_box_is_unmarked_inside_and_background_outside(read_seed, document):
    seed = read_seed(document)
    assert (seed.boxes, seed.is_complete) == ((Box(1, 10, 10, 20, 20),), False)
    assert np.array_equal(seed.labels.decompress(), FILLED * 255)


def test_points_and_lines_are_strokes(read_seed):
    seed = read_seed(
        build_labelme(("cat", "point", [[5, 6]]), ("_background_", "line", [[0, 30], [59, 30]]))
    )
    labels = seed.labels.decompress()
    assert (seed.names, seed.is_complete) == (("cat",), False)
    assert labels[6, 5] == 1 and (labels[30] == 0).all()
    assert (labels[10:28] == 255).all()


def test_background_line_uses_its_radius(read_seed):
    document = build_labelme(("_background_", "linestrip", [[0, 20], [59, 20]]))
    document["shapes"][0]["radius"] = 5
    seed = read_seed(document)
    assert seed.names == ()
    assert np.flatnonzero(seed.labels.decompress()[:, 30] == 0).tolist() == list(range(15, 26))


def test_point_outside_boxes_leaves_photo_unmarked(read_seed):
    cat, dog = ("cat", "polygon", SQUARE), ("dog", "point", [[40, 30]])
    assert read_seed(build_labelme(cat, dog)).labels.decompress()[0, 0] == 255
    labels = read_seed(
        build_labelme(dog, cat, ("dog", "rectangle", [[15, 15], [50, 35]]))
    ).labels.decompress()
    assert [labels[0, 0], labels[17, 17], labels[30, 40], labels[25, 25]] == [0, 1 + 1, 1, 255]


def test_ignored_and_background_areas(read_seed):
    hole, strip = [[12, 12], [13, 13]], [[50, 0], [59, 39]]
    shapes = [("_background_", "rectangle", hole), ("__ignore__", "rectangle", strip)]
    expected = FILLED.copy()
    expected[12:14, 12:14], expected[:, 50:] = 0, 255
    seed = read_seed(build_labelme(("cat", "polygon", SQUARE), *shapes))
    assert seed.is_complete
    assert np.array_equal(seed.labels.decompress(), expected)


def test_scribbles_take_name_of_only_object(read_seed):
    strokes = np.zeros((40, 60), np.uint8)
    strokes[30, 5:9] = 1
    seed = read_seed(build_labelme(("cat", "polygon", SQUARE)), scribbles={"a": strokes})
    assert seed.names == ("cat",)
    assert np.array_equal(seed.labels.decompress(), FILLED | strokes)


def test_photo_takes_best_matching_coco_image(read_seed, caplog):
    document = build_coco({"bbox": [0, 0, 5, 5]}, files=["other/a.jpg", "set/in/a.jpg"])
    document["annotations"].append({"image_id": 1, "category_id": 0, "bbox": [1, 2, 3, 4]})
    assert read_seed(document).boxes == (Box(1, 1, 2, 4, 6),)
    assert "other/a.jpg" in caplog.text


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (build_labelme(), "empty"),
        (build_coco(), "empty"),
        (build_labelme(("cat", "point", [[90, 90]])), "no shape covers"),
        (build_labelme(("cat", "polygon", SQUARE), path="b.jpg"), "no photo"),
        (build_coco({"bbox": [1, 1, 2, 2]}, files=["b.jpg"]), "no photo"),
        (build_labelme(("cat", "polygon", SQUARE)) | {"imageWidth": 30}, "size is 30x40"),
        (build_labelme(("cat", "polygon", SQUARE[:2])), "no shape covers"),
        (build_labelme(("cat", "circle", [[0, 0], [1e12, 0]])), "far outside"),
        (build_labelme(("cat", "point", [[1, "x"]])), r"shapes\[0\]\.points\[0\]\[1\]"),
        ({"a.jpg1": {"filename": "a.jpg", "regions": []}}, "in VIA, export"),
        ([{"data": {"image": "a.jpg"}, "annotations": []}], "in Label Studio, export"),
        (build_labelme(("cat", "cuboid", SQUARE)), "'cuboid' is unknown"),
        (build_coco({"segmentation": {"size": [10**6, 10**6], "counts": [10**12]}}), "size"),
        (build_coco({"category_id": 9}), "not listed"),
        ({"shapes": [{"label": "cat"}], "imagePath": "a.jpg"}, "missing required field `points`"),
        ([1, 2], "no labelme shapes"),
    ],
)
def test_invalid_file_error_names_file_and_cause(read_seed, document, cause):
    with pytest.raises(CocutError, match=rf"^notes\.json.*{cause}"):
        read_seed(document)


def test_quoted_numbers_null_flags_and_unknown_fields_are_accepted(read_seed):
    coco = build_coco({"image_id": "0", "category_id": "0", "bbox": ["10", 10, 10, 10.0]})
    labelme = build_labelme(("cat", "rectangle", SQUARE)) | {"flags": None, "imageWidth": "60"}
    for document in (coco, labelme):
        assert read_seed(document | {"extra": [1]}).boxes == (Box(1, 10, 10, 20, 20),)


@pytest.mark.parametrize("shape_type", ["oriented_rectangle", "rotation", "quadrilateral"])
def test_four_point_shapes_are_polygons(read_seed, shape_type):
    seed = read_seed(build_labelme(("cat", shape_type, SQUARE)))
    assert np.array_equal(seed.labels.decompress(), FILLED)


@pytest.mark.parametrize("degrees", [30, 90, 300])
def test_rotated_box_matches_opencv(read_seed, degrees):
    seed = read_seed(build_coco({"bbox": [16, 15, 28, 10], "attributes": {"rotation": degrees}}))
    corners = cv2.boxPoints(((30, 20), (28, 10), degrees))
    expected = grid_points_in_poly((40, 60), corners[:, ::-1] - 0.5)
    assert np.array_equal(seed.labels.decompress(), expected * 255)
    assert len(seed.boxes) == 1


@pytest.mark.parametrize(
    ("keypoints", "bbox"), [([5, 6, 2], [5, 6, 0, 0]), ([5, 6, 2, 25, 16, 2], [5, 6, 20, 10])]
)
def test_bounding_box_of_keypoints_is_not_an_object_box(read_seed, keypoints, bbox):
    seed = read_seed(build_coco({"keypoints": keypoints, "bbox": bbox}))
    assert seed.labels.decompress()[[6, 30], [5, 50]].tolist() == [1, 255]


@pytest.mark.parametrize("name", ["background", "Background", "__background__"])
@pytest.mark.parametrize("step", [1, -1])
def test_background_label_is_hole_or_backdrop_in_any_order(read_seed, name, step):
    hole, backdrop = [[12, 12], [13, 13]], [[0, 0], [59, 39]]
    shapes = [(name, "rectangle", hole), ("cat", "polygon", SQUARE), (name, "rectangle", backdrop)]
    expected = FILLED.copy()
    expected[12:14, 12:14] = 0
    seed = read_seed(build_labelme(*shapes[::step]))
    assert seed.names == ("cat",)
    assert np.array_equal(seed.labels.decompress(), expected)


def test_labels_that_differ_in_case_are_one_object(read_seed):
    shapes = [(name, "polygon", SQUARE) for name in ("Cat", "cat", "A", "a")]
    assert read_seed(build_labelme(*shapes)).names == ("Cat", "A", "a")


@pytest.mark.parametrize("export_format", ["coco", "labelme"])
def test_exported_labels_are_read_literally(write_image, make_result, labels, export_format):
    write_image("in/a.jpg")
    names = ("Background", "background")
    make_result("in", labels, names=names).save("out", export_format)
    path = "out/coco.json" if export_format == "coco" else "out/labelme"
    (seed,) = load_run_inputs("in", annotations=path).seeds.values()
    assert seed.names == names


SQUARE_POLYGON = {"segmentation": [[10, 10, 20, 10, 20, 20, 10, 20]]}


@pytest.mark.parametrize(
    "document",
    [
        build_labelme(("cat", "polygon", SQUARE), ("dog", "polygon", [[5, 5], [6, 7]])),
        build_labelme(("cat", "polygon", SQUARE), ("dog", "rectangle", [[5, 5]])),
        build_labelme(("cat", "polygon", SQUARE), ("dog", "linestrip", [])),
        build_coco(SQUARE_POLYGON, {"bbox": [1, 1, 0, 5]}),
        build_coco(SQUARE_POLYGON, {"segmentation": []}),
        build_coco(SQUARE_POLYGON, {"image_id": 9, "bbox": [1, 1, 5, 5]}),
    ],
)
def test_degenerate_shape_is_skipped_and_named(read_seed, caplog, document):
    assert np.array_equal(read_seed(document).labels.decompress(), FILLED)
    assert re.search(r"notes\.json.*skipped (shape 2|annotations\[1\])", caplog.text)


@pytest.mark.parametrize(
    "document",
    [
        {"images": [], "annotations": [{"image_id": 0, "caption": "a cat"}]},
        build_labelme(("cat", "polygon", SQUARE), path="deleted.jpg"),
        {"learning_rate": 0.1},
    ],
)
def test_unrelated_file_is_skipped_and_named(write_image, caplog, document):
    write_image("in/a.jpg")
    Path("in/instances.json").write_text(json.dumps(build_coco(SQUARE_POLYGON)))
    Path("in/other.json").write_text(json.dumps(document))
    (seed,) = load_run_inputs("in", annotations="in").seeds.values()
    assert np.array_equal(seed.labels.decompress(), FILLED)
    assert "other.json" in caplog.text


def test_xml_error_names_export_to_choose(write_image):
    write_image("in/a.jpg")
    Path("cvat.xml").write_text("<annotations/>")
    with pytest.raises(CocutError, match="in CVAT, export as COCO"):
        load_run_inputs("in", annotations="cvat.xml")


def test_input_over_limit_is_rejected(read_seed, monkeypatch):
    with pytest.raises(CocutError, match="more than 254 objects"):
        read_seed(build_labelme(*((f"cat {n}", "polygon", SQUARE) for n in range(255))))
    with Path("big.json").open("wb") as file:
        file.truncate(json_files.MAX_BYTES + 1)
    with pytest.raises(CocutError, match="limit of 500 MB"):
        load_run_inputs("in", annotations="big.json")
    monkeypatch.setattr(annotations, "MAX_SHAPES", 2)
    with pytest.raises(CocutError, match="more than 2 shapes"):
        read_seed(build_labelme(*[("cat", "polygon", SQUARE)] * 3))


VALID_DOCUMENTS = [
    build_labelme(
        *(("cat", kind, SQUARE) for kind in ("polygon", "circle", "rectangle", "linestrip"))
    ),
    build_coco(
        {"segmentation": [[1, 1, 9, 1, 9, 9]]},
        {"segmentation": {"size": [40, 60], "counts": [5, 5, 2390]}},
        {"bbox": [1, 1, 5, 5], "keypoints": [3, 3, 2]},
    ),
]


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(VALID_DOCUMENTS), st.data())
@pytest.mark.filterwarnings("error")
def test_mutated_document_gives_seed_or_error(read_seed, mutate_json, document, data):
    try:
        assert read_seed(mutate_json(document, data)).labels.shape == (40, 60)
    except CocutError as error:
        assert str(error).startswith("notes.json")


def test_labelme_polygons_match_labelme_voc_export(data):
    directory = data / "formats"
    inputs = load_run_inputs(
        directory / "labelme", annotations=directory / "labelme/2011_000003.json"
    )
    (seed,) = inputs.seeds.values()
    assert seed.names == ("person", "bottle")
    classes = np.array([0, 15, 5, *[255] * 253])[seed.labels.decompress()]
    expected = np.array(Image.open(directory / "voc/SegmentationClass/2011_000003.png"))
    assert (classes == expected).mean() > 0.998


def test_real_labelme_primitives_and_an_embedded_photo(data):
    inputs = load_run_inputs(data / "formats/labelme", annotations=data / "formats/labelme")
    _, (embedded, embedded_seed), (_, primitives) = inputs.seeds.items()
    assert inputs.pool == (*inputs.photos, embedded)
    assert embedded.read().shape[:2] == embedded_seed.labels.shape == (907, 1210)
    assert len(primitives.boxes) == 2
    assert (primitives.labels.decompress() == 1 + primitives.names.index("octagon")).sum() == 7275


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_real_coco_polygons_agree_with_pycocotools(data):
    path = data / "formats/coco/annotations.json"
    reference, inputs = (
        COCO(path),
        load_run_inputs(data / "formats/coco/JPEGImages", annotations=path),
    )
    assert len(inputs.seeds) == 3
    for image_id, seed in enumerate(inputs.seeds.values()):
        expected = np.zeros(seed.labels.shape, np.uint8)
        for annotation in reference.imgToAnns[image_id]:
            name = reference.cats[annotation["category_id"]]["name"]
            expected[reference.annToMask(annotation) > 0] = 1 + seed.names.index(name)
        assert (seed.labels.decompress() == expected).mean() > 0.997
