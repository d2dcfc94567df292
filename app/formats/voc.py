"""The PASCAL VOC palette, and the files that name a mask's classes."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cocut.formats.fields import normalize_label, read_sidecar_lines
from cocut.formats.shapes import BACKGROUND_NAME, IGNORE_NAME, is_background_name
from cocut.ranker.results import Segmentation

CLASS_NAMES = "class_names.txt"
LABEL_MAP = "labelmap.txt"
LABEL_MAP_LINE = re.compile(r"(.+?): *(?:(\d{1,3}) *, *(\d{1,3}) *, *(\d{1,3}))? *(?::.*)?")
UNLABELLED_NAMES = ("unlabeled", "unlabelled", "void", "none")  # background, when listed first
MAX_INSTANCES = 254  # a palette has 256 entries, of which the last is void

logger = logging.getLogger("cocut")


def _build_voc_palette() -> np.ndarray:
    """Return (256, 3) colours. Index bits fill red, green and blue from the highest bit down."""
    index, palette = np.arange(256), np.zeros((256, 3), int)
    for bit in range(8):
        palette[:, bit % 3] |= (index >> bit & 1) << (7 - bit // 3)
    return palette.astype(np.uint8)


VOC_PALETTE = _build_voc_palette()


@dataclass(frozen=True)
class ClassList:
    names: list[str] = field(default_factory=list)  # by mask value; may be empty strings
    names_by_colour: dict[tuple[int, ...], str] = field(default_factory=dict)
    omits_background: bool = False  # the file had no such line, so `names[0]` was inserted


def format_class_names(names: Sequence[str]) -> str:
    return "".join(f"{' '.join(name.splitlines())}\n" for name in (BACKGROUND_NAME, *names))


def format_label_map(names: Sequence[str]) -> str:
    """Return CVAT's `name:colour:parts:actions` lines. It cannot escape `:` or a leading `#`."""
    lines: dict[str, str] = {}
    for name, colour in zip(("background", *names), VOC_PALETTE.tolist(), strict=False):
        label = re.sub(r"^#|:", "_", " ".join(name.splitlines()).strip())
        while label in lines:
            label += "_"
        lines[label] = f"{label}:{','.join(map(str, colour))}::\n"
    return "# label:color_rgb:parts:actions\n" + "".join(lines.values())


def build_class_mask(segmentation: Segmentation, names: Sequence[str]) -> np.ndarray:
    """Return (height, width) uint8: 0 for background, else 1 + the index into `names`."""
    class_ids = [0, *(names.index(finding.name) + 1 for finding in segmentation.objects)]
    return np.array(class_ids, np.uint8)[segmentation.labels]


def build_object_mask(segmentation: Segmentation) -> np.ndarray | None:
    """Return the instance labels as uint8, or None if a palette cannot hold them."""
    labels = segmentation.instance_labels
    if labels.max() <= MAX_INSTANCES:
        return labels.astype(np.uint8)
    message = "%s: has no SegmentationObject mask, which holds at most %d instances."
    logger.warning(message, segmentation.photo.path, MAX_INSTANCES)
    return None


def read_class_list(directory: Path | None) -> ClassList:
    """Read class_names.txt and CVAT's labelmap.txt from `directory` or its parent."""
    label_map_names, names_by_colour = [], {}
    for line in read_sidecar_lines(directory, LABEL_MAP):
        if line and not line.startswith("#"):
            match = LABEL_MAP_LINE.fullmatch(line)
            label_map_names.append(_parse_name(match[1] if match else line))
            if match and match[2]:
                names_by_colour[tuple(map(int, match.groups()[1:]))] = label_map_names[-1]
    lines = read_sidecar_lines(directory, CLASS_NAMES)
    if lines[:2] == [IGNORE_NAME, BACKGROUND_NAME]:  # labelme numbers these from -1
        del lines[0]
    if lines[:1] == [BACKGROUND_NAME] and BACKGROUND_NAME not in lines[1:]:
        names = [line and normalize_label(line) for line in lines]  # as exported: taken literally
        names_by_colour = {}  # labelmap.txt cannot hold every name
    else:
        names = [line and _parse_name(line) for line in lines] or label_map_names
    if names and BACKGROUND_NAME not in names:
        if names[0].casefold() not in (*UNLABELLED_NAMES, IGNORE_NAME):
            return ClassList([BACKGROUND_NAME, *names], names_by_colour, omits_background=True)
        names[0] = BACKGROUND_NAME
    return ClassList(names, names_by_colour)


def _parse_name(text: str) -> str:
    return BACKGROUND_NAME if is_background_name(text) else normalize_label(text)
