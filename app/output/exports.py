"""The table of export formats. A new format is a module in `cocut.formats` and an entry here.

The command line reads the table for --help, so each encoder imports its module when it is called.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cocut.output.file_names import format_file_name

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from cocut.features.io.photo import Photo
    from cocut.formats.csv_tables import Row
    from cocut.output.cutout_options import CutoutOptions
    from cocut.output.manifest import PhotoEntry
    from cocut.output.pixel_size import PixelSize
    from cocut.ranker.results import Segmentation

SUBSETS = TRAIN, VAL = "train", "val"
YOLO_IMAGE_PATTERN = "yolo/images/{yolo_stem}{suffix}"


@dataclass(frozen=True)
class ExportContext:
    """What an encoder may use beside its photo."""

    segmentations: Sequence[Segmentation]  # of every exported photo, in the order of `entries`
    entries: Mapping[str, PhotoEntry]  # by stem
    object_names: Sequence[str]  # in the order of the class ids
    file_names: Collection[str]  # the exported files so far; a format's photo files come first
    cutout: CutoutOptions
    executor: Executor
    pixel_size: PixelSize
    open_photo: Callable[[str], Photo | None]  # by stem; None if its file is gone or has changed


type PhotoEncoder = Callable[[Segmentation, Path, ExportContext], bytes | None]
type DatasetEncoder = Callable[[ExportContext], bytes]


@dataclass(frozen=True)
class PhotoFile:
    pattern: str  # see `format_file_name`
    encode: PhotoEncoder  # given the file's path; returns None if the photo has no such file
    reads_photo: bool = False  # so for a photo outside the run it is written only if missing
    is_image: bool = False  # a copy of the photo, in place of which the user may supply one


@dataclass(frozen=True)
class ExportFormat:
    title: str
    photo_files: Sequence[PhotoFile] = ()
    dataset_files: Mapping[str, DatasetEncoder] = field(default_factory=dict)
    is_annotation: bool = True  # omits the mask of a photo that lacks the shared object
    has_subsets: bool = False

    def list_patterns(self, with_images: bool = True) -> list[str]:
        patterns = [file.pattern for file in self.photo_files if with_images or not file.is_image]
        return [*patterns, *self.dataset_files]


def encode_coco(context: ExportContext, as_polygons: bool = False) -> bytes:
    from cocut.formats import coco, encode

    def build_records(segmentation: Segmentation, entry: PhotoEntry) -> coco.PhotoRecords:
        return coco.build_photo_records(
            segmentation, entry.image_id, entry.annotation_ids, context.object_names, as_polygons
        )

    records = context.executor.map(build_records, context.segmentations, context.entries.values())
    return encode.encode_json(coco.build_coco_document(list(records), context.object_names))


def encode_labelme(segmentation: Segmentation, path: Path, context: ExportContext) -> bytes:
    from cocut.formats import encode, labelme

    return encode.encode_json(labelme.build_labelme_document(segmentation, path.parent))


def encode_voc_classes(segmentation: Segmentation, path: Path, context: ExportContext) -> bytes:
    from cocut.formats import encode, voc

    return encode.encode_palette_png(voc.build_class_mask(segmentation, context.object_names))


def encode_voc_objects(
    segmentation: Segmentation, path: Path, context: ExportContext
) -> bytes | None:
    from cocut.formats import encode, voc

    mask = voc.build_object_mask(segmentation)
    return None if mask is None else encode.encode_palette_png(mask)


def encode_voc_names(context: ExportContext) -> bytes:
    from cocut.formats import encode, voc

    return encode.encode_text(voc.format_class_names(context.object_names))


def encode_voc_label_map(context: ExportContext) -> bytes:
    from cocut.formats import encode, voc

    return encode.encode_text(voc.format_label_map(context.object_names))


def encode_voc_subset(subset: str, context: ExportContext) -> bytes:
    from cocut.formats import encode

    stems = (stem for stem, entry in context.entries.items() if entry.subset == subset)
    return encode.encode_text("".join(f"{stem}\n" for stem in stems))


def encode_yolo_labels(segmentation: Segmentation, path: Path, context: ExportContext) -> bytes:
    from cocut.formats import encode, yolo

    return encode.encode_text(yolo.format_label_lines(segmentation, context.object_names))


def encode_yolo_image(segmentation: Segmentation, path: Path, context: ExportContext) -> bytes:
    from cocut.formats import dataset_images

    return dataset_images.encode_dataset_image(segmentation.photo, path.suffix == ".png")


def encode_yolo_subset(subset: str, context: ExportContext) -> bytes:
    from cocut.formats import encode

    names = (name.removeprefix("yolo/") for name in _list_yolo_images(subset, context))
    return encode.encode_text("".join(f"./{name}\n" for name in names))


def encode_yolo_config(context: ExportContext) -> bytes:
    from cocut.formats import encode, yolo

    has_val_images = bool(_list_yolo_images(VAL, context))
    return encode.encode_text(yolo.format_data_yaml(context.object_names, has_val_images))


def _list_yolo_images(subset: str, context: ExportContext) -> list[str]:
    names = (
        format_file_name(YOLO_IMAGE_PATTERN, stem, result.photo.name)
        for (stem, entry), result in zip(
            context.entries.items(), context.segmentations, strict=True
        )
        if entry.subset == subset
    )
    return [name for name in names if name in context.file_names]


def encode_colmap_mask(segmentation: Segmentation, path: Path, context: ExportContext) -> bytes:
    from cocut.formats import colmap

    return colmap.encode_stored_mask(segmentation.mask, segmentation.photo.orientation)


def encode_measurements(context: ExportContext) -> bytes:
    from cocut.formats import csv_tables

    def measure_photo(stem: str, segmentation: Segmentation) -> list[Row]:
        image = photo.read() if (photo := context.open_photo(stem)) else None
        return list(csv_tables.measure_instances(segmentation, image, context.pixel_size.length))

    return _encode_table(csv_tables.MEASUREMENT_COLUMNS, measure_photo, context)


def encode_counts(context: ExportContext) -> bytes:
    from cocut.formats import csv_tables

    def count_photo(stem: str, segmentation: Segmentation) -> list[Row]:
        names, length = context.object_names, context.pixel_size.length
        return list(csv_tables.count_instances(segmentation, names, length))

    return _encode_table(csv_tables.COUNT_COLUMNS, count_photo, context)


def _encode_table(
    columns: Sequence[str],
    build_rows: Callable[[str, Segmentation], list[Row]],
    context: ExportContext,
) -> bytes:
    from cocut.formats import csv_tables, encode

    groups = context.executor.map(build_rows, context.entries, context.segmentations)
    rows = (
        {**row, "photo": s.photo.name, "time": s.photo.timestamp, "unit": context.pixel_size.unit}
        for s, group in zip(context.segmentations, groups, strict=True)
        for row in group
    )
    return encode.encode_text(csv_tables.format_table(columns, rows))


def encode_cutout(segmentation: Segmentation, path: Path, context: ExportContext) -> bytes:
    from cocut.output import cutout

    return cutout.encode_cutout_png(segmentation.photo, segmentation.mask, context.cutout)


EXPORT_FORMATS = {
    "coco": ExportFormat("COCO", dataset_files={"coco.json": encode_coco}),
    "coco-polygon": ExportFormat(
        "COCO as polygons",
        dataset_files={"coco_polygon.json": partial(encode_coco, as_polygons=True)},
    ),
    "labelme": ExportFormat(
        "labelme", [PhotoFile("labelme/{}.json", encode_labelme, reads_photo=True)]
    ),
    "voc": ExportFormat(
        "PASCAL VOC",
        [
            PhotoFile("voc/SegmentationClass/{}.png", encode_voc_classes),
            PhotoFile("voc/SegmentationObject/{}.png", encode_voc_objects),
        ],
        {"voc/class_names.txt": encode_voc_names, "voc/labelmap.txt": encode_voc_label_map}
        | {
            f"voc/ImageSets/{task}/{subset}.txt": partial(encode_voc_subset, subset)
            for task in ("Main", "Segmentation")  # Datumaro's `voc` importer looks only in Main
            for subset in SUBSETS
        },
        has_subsets=True,
    ),
    "yolo": ExportFormat(
        "YOLO segmentation",
        [
            PhotoFile("yolo/labels/{yolo_stem}.txt", encode_yolo_labels),
            PhotoFile(YOLO_IMAGE_PATTERN, encode_yolo_image, reads_photo=True, is_image=True),
        ],
        {"yolo/data.yaml": encode_yolo_config}
        | {f"yolo/{subset}.txt": partial(encode_yolo_subset, subset) for subset in SUBSETS},
        has_subsets=True,
    ),
    "csv": ExportFormat(
        "Measurements and counts",
        dataset_files={"measurements.csv": encode_measurements, "counts.csv": encode_counts},
    ),
    "colmap": ExportFormat(
        "COLMAP masks",
        [PhotoFile("colmap/{name}.png", encode_colmap_mask, reads_photo=True)],
        is_annotation=False,
    ),
    "cutout": ExportFormat(
        "Cut-outs",
        [PhotoFile("cutouts/{}.png", encode_cutout, reads_photo=True)],
        is_annotation=False,
    ),
}
