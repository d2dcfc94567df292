"""The physical scale of measurements."""

import re
from dataclasses import dataclass

from cocut.models.errors import CocutError

LENGTH = re.compile(r"\s*(\d*\.?\d+(?:[eE][-+]?\d{1,2})?) *([^\W\d_]+)\s*")


@dataclass(frozen=True)
class PixelSize:
    length: float = 1  # of a pixel's side
    unit: str = "px"

    def __str__(self) -> str:
        return f"{self.length:.12g}{self.unit}"


def parse_pixel_size(text: str | None) -> PixelSize | None:
    if text is None:
        return None
    if not (match := LENGTH.fullmatch(str(text))) or not float(match[1]):
        raise CocutError(
            f"pixel_size must be a positive length with its unit, such as 0.5mm, not {text!r}"
        )
    return PixelSize(float(match[1]), match[2])
