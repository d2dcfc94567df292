"""The objects of a run as they are exported: their names, and which photos annotate them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from cocut.coseg.label_map import CompressedLabelMap
from cocut.coseg.seeds import DEFAULT_OBJECT_NAME
from cocut.features.io.photo import Photo
from cocut.models.errors import CocutError
from cocut.output.manifest import PhotoEntry
from cocut.output.summary import PhotoSummary
from cocut.ranker.results import Finding, RunResult, Segmentation


def check_object_name(name: str | None, object_names: Collection[str]) -> None:
    """Raise CocutError unless `name` can be given to an unnamed object among `object_names`."""
    if name is None:
        return
    if not name.strip() or not name.isprintable():
        raise CocutError(f"name must be printable text and not blank, not {name!r}")
    if (
        object_names
        and name != DEFAULT_OBJECT_NAME
        and (DEFAULT_OBJECT_NAME in object_names) == (name in object_names)
    ):
        listed = ", ".join(sorted(object_names))
        raise CocutError(f"name {name!r} must be a new name for an unnamed object, not of {listed}")


def name_findings(findings: Iterable[Finding], name: str | None) -> list[Finding]:
    """Return `findings` with the unnamed object called `name`, unless another has that name."""
    findings = list(findings)
    if name is None or any(finding.name == name for finding in findings):
        return findings
    return [replace(f, name=name) if f.name == DEFAULT_OBJECT_NAME else f for f in findings]


def name_object[Run: RunResult](run: Run, name: str | None) -> Run:
    photos = (replace(s, objects=tuple(name_findings(s.objects, name))) for s in run.photos)
    return replace(run, photos=tuple(photos))


def name_summary(summary: PhotoSummary, name: str | None) -> PhotoSummary:
    objects = name_findings(summary.objects, name)
    names = {old.name: new.name for old, new in zip(summary.objects, objects, strict=True)}
    instances = summary.instances and [
        replace(i, object=names[i.object]) for i in summary.instances
    ]
    return replace(summary, objects=objects, instances=instances)


def list_used_names(
    run: RunResult, retained: Iterable[PhotoSummary], entries: Mapping[str, PhotoEntry]
) -> list[str]:
    """Return the names of the run's objects, and then of those that only `retained` photos show."""
    findings = [*run.photos[0].objects] + [
        finding
        for summary in retained
        for finding in summary.objects
        if finding.present or (len(summary.objects) == 1 and entries[summary.stem].is_annotated)
    ]
    return list(dict.fromkeys(finding.name for finding in findings))


def find_outlier_photos(run: RunResult) -> set[Photo]:
    """Return the photos that lack an object which most of the run's photos share.

    Their masks show something else. Without such a majority, as in a catalogue of distinct
    products, each photo's own object is the subject and there are no outliers.
    """
    outliers = {segmentation.photo for segmentation in run.photos if not segmentation.present}
    return outliers if 2 * len(outliers) < len(run.photos) else set()


def clear_labels(segmentation: Segmentation) -> Segmentation:
    labels = np.zeros(segmentation.packed.shape, np.uint8)
    return replace(segmentation, packed=CompressedLabelMap.compress(labels), instance_map=None)
