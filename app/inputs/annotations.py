"""Annotation files, identified by their content."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path, PurePosixPath

from cocut.features.io.discovery import MANIFEST_FILENAME, OBJECTS_DIRECTORY, list_files
from cocut.formats.coco import CocoFile, read_coco
from cocut.formats.errors import FormatError, prefix_errors
from cocut.formats.json_files import convert_json, read_json
from cocut.formats.labelme import LabelmeFile, read_labelme
from cocut.formats.matching import PhotoIndex, get_single_match, is_other_photo, report_unmatched
from cocut.formats.shapes import (
    BACKGROUND_NAME,
    DEFAULT_BACKGROUND,
    Frame,
    PhotoAnnotation,
    SeedShape,
    ShapeKind,
    is_background_name,
)
from cocut.formats.yolo import read_label_shapes, read_yolo_names
from cocut.inputs.orientation import align_shapes, read_declared_frame
from cocut.inputs.photos import get_directory
from cocut.models.errors import CocutError

ANNOTATION_SUFFIXES = (".json", ".txt", ".xml")
MAX_SHAPES = 100_000  # per photo
XML_MESSAGE = "XML is not supported; in CVAT, export as COCO 1.0 or Segmentation mask 1.1"

logger = logging.getLogger("cocut")


def read_annotations(path: Path, index: PhotoIndex) -> list[PhotoAnnotation]:
    """Read a labelme, COCO or YOLO file, or all those in a directory. Other files are skipped."""
    annotations: list[PhotoAnnotation] = []
    unmatched: list[str] = []
    unsupported: list[str] = []
    files = list_files(path, ANNOTATION_SUFFIXES)
    _check_not_discovery_root(path, bool(files))
    text_files = {name: file for name, file in files.items() if file.suffix.lower() == ".txt"}
    xml_files = [file for file in files.values() if file.suffix.lower() == ".xml"]
    for name, file in files.items():
        if file.suffix.lower() in (".txt", ".xml"):
            continue
        source, document = str(file), read_json(file, object)
        with prefix_errors(source):
            match document:
                case {"shapes": _}:
                    labelme = convert_json(document, LabelmeFile, source)
                    if not labelme.shapes and not labelme.is_absent:
                        logger.warning("%s: empty, with no shapes, so it is not used.", file)
                    elif annotation := read_labelme(labelme, file, name, index):
                        annotations.append(annotation)
                    else:
                        unmatched.append(source)
                case {"annotations": [{"caption": _} | {"segments_info": _}, *_]}:
                    unsupported.append(f"{file}: COCO captions or panoptic data, not instances")
                case {"images": _, "annotations": _}:
                    coco = convert_json(document, CocoFile, source)
                    matched_images, unmatched_images = read_coco(coco, file, index)
                    annotations += matched_images
                    unmatched += unmatched_images
                case _:
                    unsupported.append(f"{file}: {_describe_unsupported(document)}")
    if not annotations and not unmatched:
        annotations, unmatched = _match_yolo_files(text_files, index)
    if not annotations and not unmatched:
        unsupported += [f"{file}: {XML_MESSAGE}" for file in xml_files]
        unsupported.append(f"{path}: empty, with no labelme shapes, COCO or YOLO annotations")
        raise CocutError(unsupported[0])
    for description in unsupported:
        logger.warning("Skipped %s.", description)
    report_unmatched(unmatched, bool(annotations))
    frame = read_declared_frame(get_directory(path))
    return [replace(item, read_shapes=partial(_read_shapes, item, frame)) for item in annotations]


def check_single_discovered_object(paths: Iterable[Path]) -> None:
    """Raise if `paths` name several objects of one discovery, whose seeds contradict each other."""
    directories = {path.resolve() for path in paths if _is_discovery_root(path.resolve().parent)}
    if len(directories) > len({directory.parent for directory in directories}):
        names = ", ".join(sorted(map(str, directories)))
        raise CocutError(f"{names}: different discovered objects; pass one of them in each run")


def _is_discovery_root(path: Path) -> bool:
    return path.name == OBJECTS_DIRECTORY and path.with_name(MANIFEST_FILENAME).is_file()


def _check_not_discovery_root(path: Path, has_files: bool) -> None:
    """Raise if `path` is above the seeds of discovered objects, which would merge into one."""
    directory = path if has_files else path / OBJECTS_DIRECTORY
    resolved = directory.resolve()
    if not _is_discovery_root(resolved):
        return
    names = {file.parts[len(resolved.parts)] for file in resolved.glob("[0-9]*/**/*.json")}
    if len(names) > (1 if has_files else 0):
        raise CocutError(
            f"{path}: holds a directory of seeds for each discovered object; "
            f"pass one of them, such as {directory / min(names)}"
        )


def _match_yolo_files(
    files: dict[str, Path], index: PhotoIndex
) -> tuple[list[PhotoAnnotation], list[str]]:
    """Return the annotations, and the label files without a photo. labels/ stands for images/."""
    annotations, unmatched, get_names = [], [], cache(read_yolo_names)
    for name, file in files.items():
        parts = PurePosixPath(name).with_suffix("").parts
        image_name = "/".join("images" if part == "labels" else part for part in parts)
        matches = index.find_by_name("/".join(parts)) or index.find_by_name(image_name)
        photos = [photo for photo in matches if not is_other_photo(photo, "", file)]
        if photo := get_single_match(photos, str(file)):
            names = get_names(get_directory(file))
            read_shapes = partial(read_label_shapes, file, names, photo.shape)
            # Ultralytics applies EXIF, but not every tool that writes its format does.
            annotations.append(
                PhotoAnnotation(str(file), photo, read_shapes, Frame.PROBABLY_UPRIGHT)
            )
        elif "labels" in file.absolute().parts[-3:] and file.name != "classes.txt":
            unmatched.append(str(file))
    return annotations, unmatched


def _describe_unsupported(document: object) -> str:
    match list(document.values())[:1] if isinstance(document, dict) else None, document:
        case _, [{"data": _, "annotations": _} | {"annotation_id": _}, *_]:
            return "Label Studio's own JSON is not supported; in Label Studio, export as COCO"
        case ([{"regions": _}], _) | (_, {"_via_img_metadata": _}):
            return "VIA's own JSON is not supported; in VIA, export annotations in COCO format"
    return "holds no labelme shapes, and no COCO images and annotations"


def _read_shapes(annotation: PhotoAnnotation, declared_frame: Frame | None) -> Iterator[SeedShape]:
    is_certain = annotation.frame is Frame.UPRIGHT
    frame = declared_frame if declared_frame and not is_certain else annotation.frame
    with prefix_errors(annotation.source):
        yield from align_shapes(_filter_shapes(annotation), annotation.photo, frame)


def _filter_shapes(annotation: PhotoAnnotation) -> Iterator[SeedShape]:
    """Skip shapes that cover no pixel, and interpret labels that mean background."""
    backgrounds, max_object_area = [], 0
    for number, shape in enumerate(annotation.read_shapes(), 1):
        if number > MAX_SHAPES:
            raise FormatError(f"more than {MAX_SHAPES} shapes on one photo")
        is_alias = shape.name != BACKGROUND_NAME and is_background_name(shape.name)
        if shape is not DEFAULT_BACKGROUND and not shape.region.mask.any():
            message = "%s: skipped shape %d (%s), which covers no pixel."
            logger.warning(message, annotation.source, number, shape.name)
        elif is_alias and not annotation.has_exact_labels:
            backgrounds.append(replace(shape, name=BACKGROUND_NAME))
        else:
            if shape.kind in (ShapeKind.AREA, ShapeKind.BOX):
                max_object_area = max(max_object_area, shape.region.mask.size)
            yield shape
    # In whichever order they were drawn, a hole overrides the objects and a backdrop does not.
    for shape in backgrounds:
        if shape.kind is ShapeKind.STROKE or not 0 < max_object_area <= shape.region.mask.size:
            yield shape
