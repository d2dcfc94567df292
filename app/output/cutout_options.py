"""The framing and background of cut-outs."""

import re
from dataclasses import dataclass

from cocut.models.errors import CocutError

MAX_CUTOUT_SIDE = 10_000


@dataclass(frozen=True)
class CutoutOptions:
    crop: bool = False
    margin: float = 0.0  # on each side, as a fraction of the object's longer side
    size: tuple[int, int] | None = None  # width and height
    background: str | None = None  # an opaque CSS colour; by default transparent

    def __post_init__(self) -> None:
        from PIL import ImageColor

        if not 0 <= self.margin <= 1:
            raise CocutError(f"margin must be a fraction from 0 to 1, not {self.margin}")
        if self.size and not all(1 <= side <= MAX_CUTOUT_SIDE for side in self.size):
            raise CocutError(f"size must be 1 to {MAX_CUTOUT_SIDE} pixels a side, not {self.size}")
        try:
            if self.background and ImageColor.getrgb(self.background)[3:] not in ((), (255,)):
                raise ValueError
        except ValueError:
            message = f"background must be an opaque CSS colour, not {self.background!r}"
            raise CocutError(message) from None


def parse_cutout_options(
    crop: bool | None,
    margin: float | None,
    size: str | tuple[int, int] | None,
    background: str | None,
) -> CutoutOptions | None:
    """Return the options, or None if every argument is None. `size` may be text, as "800x600"."""
    if (crop, margin, size, background) == (None,) * 4:
        return None
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
    sides = re.fullmatch(r"(\d+)[xX](\d+)", text)
    if size is not None and not sides:
        raise CocutError(f"size must be a width and a height, such as 800x600, not {size!r}")
    return CutoutOptions(
        margin is not None if crop is None else bool(crop),
        float(margin or 0),
        (int(sides[1]), int(sides[2])) if sides else None,
        None if background == "transparent" else background,
    )
