"""Measurements and counts of instances, as CSV files for spreadsheets."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO

import numpy as np
from skimage.measure import regionprops

from cocut.ranker.results import Segmentation

MEASUREMENT_COLUMNS = (
    *("photo", "object", "instance", "area", "perimeter", "centroid_x", "centroid_y"),
    *("box_x", "box_y", "box_width", "box_height", "major_axis", "minor_axis"),
    *("mean_red", "mean_green", "mean_blue", "confidence", "unit", "time"),
)
COUNT_COLUMNS = ("photo", "object", "count", "area", "unit", "time")
MONTH = r"(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*"
# What a spreadsheet evaluates as a formula, or converts to a number, date, time or boolean.
CONVERTED_TEXT = re.compile(
    rf"\s*([-=+@'].*|true|false|(?=.*\d)([\W\d]|(?<=\d)[et](?=[-+\d])|[ap]m|{MONTH})+)|[\t\r].*",
    re.IGNORECASE | re.DOTALL,
)

type Row = dict[str, str | float | None]


def measure_instances(
    segmentation: Segmentation, image: np.ndarray | None, pixel_size: float
) -> Iterator[Row]:
    """Yield a row for each instance. Without the RGB `image`, the colours are left out."""
    for number, instance in enumerate(segmentation.instances, 1):
        left, top, width, height = instance.bbox
        (region,) = regionprops(instance.cropped_mask.view(np.uint8))
        lengths = {
            "perimeter": region.perimeter,
            "centroid_x": left + region.centroid[1],
            "centroid_y": top + region.centroid[0],
            **{"box_x": left, "box_y": top, "box_width": width, "box_height": height},
            "major_axis": region.axis_major_length,
            "minor_axis": region.axis_minor_length,
        }
        row: Row = {column: length * pixel_size for column, length in lengths.items()}
        if image is not None:
            colour = image[instance.window][instance.cropped_mask].mean(axis=0).round(2)
            row |= dict(zip(("mean_red", "mean_green", "mean_blue"), colour, strict=True))
        yield row | {
            "object": instance.object,
            "instance": number,
            "area": instance.area * pixel_size**2,
            "confidence": round(instance.confidence, 3),
        }


def count_instances(
    segmentation: Segmentation, object_names: Sequence[str], pixel_size: float
) -> Iterator[Row]:
    """Yield a row for each of `object_names`, with the total area of its instances."""
    counts, areas = Counter[str](), Counter[str]()
    for instance in segmentation.instances:
        counts[instance.object] += 1
        areas[instance.object] += instance.area
    for name in object_names:
        yield {"object": name, "count": counts[name], "area": areas[name] * pixel_size**2}


def format_table(columns: Sequence[str], rows: Iterable[Row]) -> str:
    """Return the CSV text. Excel needs the byte-order mark to read it as UTF-8."""
    file = StringIO()
    writer = csv.writer(file)
    writer.writerow(columns)
    writer.writerows([_format_cell(row.get(column)) for column in columns] for row in rows)
    return f"\N{BYTE ORDER MARK}{file.getvalue()}"


def _format_cell(value: str | float | None) -> str:
    if isinstance(value, str):
        return f"'{value}" if CONVERTED_TEXT.fullmatch(value) else value
    return "" if value is None else f"{value:.10g}"
