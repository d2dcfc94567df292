"""The fields of the export dialog, and the request that it sends."""

from pathlib import Path

import msgspec

from cocut.output.cutout_options import CutoutOptions, parse_cutout_options
from cocut.output.exports import EXPORT_FORMATS
from cocut.output.manifest import load_manifest
from cocut.output.options import SaveOptions
from cocut.output.pixel_size import parse_pixel_size
from cocut.output.writer import list_saved_formats


class ExportRequest(msgspec.Struct):
    """An option is None if its field is empty or hidden."""

    formats: list[str]
    accepted_only: bool | None = None
    val_fraction: float | None = None
    pixel_size: str | None = None
    crop: bool | None = None
    margin: float | None = None
    size: str | None = None
    background: str | None = None

    def to_save_options(self) -> SaveOptions:
        return SaveOptions(
            self.formats,
            cutout=parse_cutout_options(self.crop, self.margin, self.size, self.background),
            val_fraction=self.val_fraction,
            accepted_only=self.accepted_only,
            pixel_size=parse_pixel_size(self.pixel_size),
        )


def build_export_form(output_directory: Path) -> dict[str, object]:
    """Describe the formats, and the options with the values that `output_directory` remembers."""
    manifest, saved_formats = load_manifest(output_directory), list_saved_formats(output_directory)
    cutout = manifest.cutout or CutoutOptions()
    split_formats = [name for name, export in EXPORT_FORMATS.items() if export.has_subsets]
    size = "x".join(map(str, cutout.size or ()))
    # Each row has a field of `ExportRequest`, its title, the formats it affects, and its value.
    options: list[tuple[str, str, list[str], bool | float | str]] = [
        ("accepted_only", "Only accepted photos", list(EXPORT_FORMATS), manifest.accepted_only),
        ("val_fraction", "Validation fraction", split_formats, manifest.val_fraction),
        ("pixel_size", "Length of a pixel, such as 0.5mm", ["csv"], str(manifest.pixel_size)),
        ("crop", "Crop to the objects", ["cutout"], cutout.crop),
        ("margin", "Margin, as a fraction", ["cutout"], cutout.margin),
        ("size", "Size, such as 800x600", ["cutout"], size),
        ("background", "Background colour", ["cutout"], cutout.background or "transparent"),
    ]
    return {
        "formats": [
            {"name": name, "title": export.title, "isSaved": name in saved_formats}
            for name, export in EXPORT_FORMATS.items()
        ],
        "options": [
            {"name": name, "title": title, "formats": formats, "properties": _describe_input(value)}
            for name, title, formats, value in options
        ],
    }


def _describe_input(value: bool | float | str) -> dict[str, object]:
    """Return the properties of an HTML input that holds `value`."""
    if isinstance(value, bool):
        return {"type": "checkbox", "checked": value}
    if isinstance(value, str):
        return {"type": "text", "value": value}
    return {"type": "number", "step": "any", "min": 0, "value": value}
