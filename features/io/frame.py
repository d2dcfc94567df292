"""The position of a photo in a video or a TIFF stack."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Frame:
    index: int  # from 0, in display order
    timestamp: float | None = None  # seconds since the first frame, if the file records times

    @property
    def name(self) -> str:
        return f"{self.index:06}"
