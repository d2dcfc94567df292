"""The options of a save. The command line imports this module for --help, so it loads no numpy."""

from collections.abc import Iterable
from dataclasses import dataclass

from cocut.models.errors import CocutError
from cocut.output.cutout_options import CutoutOptions
from cocut.output.exports import EXPORT_FORMATS
from cocut.output.pixel_size import PixelSize


@dataclass(frozen=True)
class SaveOptions:
    """The arguments of `Result.save`. None stands for the output directory's previous value."""

    formats: str | Iterable[str] = ()
    clean: bool = False
    object_name: str | None = None
    cutout: CutoutOptions | None = None
    val_fraction: float | None = None
    accepted_only: bool | None = None
    pixel_size: PixelSize | None = None

    def __post_init__(self) -> None:
        if self.val_fraction is not None and not 0 <= self.val_fraction < 1:
            raise CocutError(
                f"val_fraction must be at least 0 and below 1, not {self.val_fraction}"
            )
        formats = [*parse_export_formats(self.formats), *(["cutout"] if self.cutout else [])]
        formats += ["csv"] if self.pixel_size else []
        object.__setattr__(self, "formats", parse_export_formats(formats))


def parse_export_formats(formats: str | Iterable[str]) -> list[str]:
    """Return the distinct format names in `formats`, whose items may be comma-separated lists."""
    text = formats if isinstance(formats, str) else ",".join(formats)
    names = text.lower().replace(",", " ").split()
    for name in names:
        if name not in EXPORT_FORMATS:
            raise CocutError(f"a format must be one of {', '.join(EXPORT_FORMATS)}, not {name!r}")
    return [name for name in EXPORT_FORMATS if name in names]
