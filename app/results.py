"""The pipeline's results as the API returns them: sequences that can be displayed and saved."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from cocut.inputs.photos import AnyPath
from cocut.output.cutout_options import parse_cutout_options
from cocut.output.options import SaveOptions
from cocut.output.pixel_size import parse_pixel_size
from cocut.ranker.explanation import explain_partner, has_good_partner
from cocut.ranker.options import Options
from cocut.ranker.results import Partner, Ranking, RunResult, Segmentation

if TYPE_CHECKING:
    from cocut.inputs.run_inputs import RunInputs

# The writers are imported where they are used: a query of an index should not wait for them.


@dataclass(frozen=True)
class Partners(Ranking):
    """A query's partners, best first. A sequence of `Partner`."""

    options: Options = field(default=Options(), kw_only=True, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.partners)

    def __iter__(self) -> Iterator[Partner]:
        return iter(self.partners)

    def __getitem__(self, index: int) -> Partner:
        return self.partners[index]

    @property
    def has_good_partner(self) -> bool:
        """Whether any partner probably shows the query's object."""
        return has_good_partner(self.partners)

    def to_dict(self) -> dict:
        """Return what `rank-partners --json` prints."""
        rows = [
            {
                "path": partner.photo.path,
                "score": partner.score,
                "cues": partner.cues,
                "reasons": list(explanation.reasons),
                "expected_gain": explanation.expected_gain,
                "same_object_probability": partner.same_object_probability,
            }
            for partner in self.partners
            for explanation in [explain_partner(partner)]
        ]
        return {
            "query": self.query.path,
            "has_good_partner": self.has_good_partner,
            "partners": rows,
        }

    def save_sheet(self, path: AnyPath) -> None:
        """Segment the query and its partners together, and write them as a PNG contact sheet."""
        from cocut.output.contact_sheet import save_sheet

        save_sheet(self, Path(path), self.options)

    def _repr_html_(self) -> str:
        from cocut.output.report import render_notebook_ranking

        return render_notebook_ranking(self)


@dataclass(frozen=True)
class Result(RunResult):
    """A `Segmentation` for each readable photo, looked up by index, name or path."""

    inputs: RunInputs = field(kw_only=True, repr=False)

    def __len__(self) -> int:
        return len(self.photos)

    def __iter__(self) -> Iterator[Segmentation]:
        return iter(self.photos)

    def __getitem__(self, key: int | AnyPath) -> Segmentation:
        if isinstance(key, int):
            return self.photos[key]
        for segmentation in self.photos:
            if Path(key) in (Path(segmentation.photo.name), Path(segmentation.photo.path)):
                return segmentation
        raise KeyError(key)

    def save(
        self,
        out: AnyPath,
        formats: str | Iterable[str] = (),
        *,
        clean: bool = False,
        name: str | None = None,
        val_fraction: float | None = None,
        accepted_only: bool | None = None,
        pixel_size: str | None = None,
        crop: bool | None = None,
        margin: float | None = None,
        size: str | tuple[int, int] | None = None,
        background: str | None = None,
        jobs: int | None = None,
    ) -> None:
        """Write masks, result.json and report.html under `out`, and refresh the exports there.

        Parameters
        ----------
        formats : further exports, named as for --format, such as "coco", "yolo" or "cutout"
        clean : remove the earlier results in `out` that this call does not write
        name : the name of the unnamed object
        val_fraction : the share of the photos in the validation set of "yolo" and "voc"
        accepted_only : export only the photos whose mask was accepted, or supplied finished
        pixel_size : the side of a pixel in the measurements of "csv", such as "0.5mm"
        crop : crop each cut-out to its objects
        margin : crop, and pad each side by this fraction of the objects' longer side
        size : (width, height) to fit each cut-out into
        background : a CSS colour behind each cut-out. If these four are None, those of `out` apply.
        jobs : how many photos to encode at a time
        """
        from cocut.inputs.editor_marks import check_marks_applied
        from cocut.output.directory import STROKES_DIRECTORY
        from cocut.output.writer import save_run

        directory = Path(out, STROKES_DIRECTORY)
        check_marks_applied(directory, self.inputs.photos, self.inputs.editor_marks)
        cutout = parse_cutout_options(crop, margin, size, background)
        options = SaveOptions(
            formats, clean, name, cutout, val_fraction, accepted_only, parse_pixel_size(pixel_size)
        )
        save_run(self, self.inputs, Path(out), options, jobs)

    def _repr_html_(self) -> str:
        from cocut.output.report import render_notebook_run

        return render_notebook_run(self)
