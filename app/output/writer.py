"""Saving a run: which files it writes, which earlier ones it keeps, and which it removes."""

import fnmatch
import logging
import re
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from joblib import cpu_count

from cocut.features.io.photo import Photo
from cocut.formats import encode
from cocut.inputs.run_inputs import RunInputs
from cocut.models.errors import CocutError
from cocut.output import report
from cocut.output.directory import OutputDirectory
from cocut.output.exporter import Exporter
from cocut.output.exports import EXPORT_FORMATS
from cocut.output.file_names import assign_stems, expand_patterns
from cocut.output.ids import order_class_names
from cocut.output.manifest import Manifest, load_manifest
from cocut.output.messages import format_count
from cocut.output.objects import (
    check_object_name,
    find_outlier_photos,
    list_used_names,
    name_object,
    name_summary,
)
from cocut.output.options import SaveOptions
from cocut.output.pixel_size import PixelSize
from cocut.output.retention import EarlierResults, load_earlier_results, update_entries
from cocut.output.summary import (
    INSTANCES_PATTERN,
    LABELS_PATTERN,
    MASK_PATTERN,
    SUMMARY_FILENAME,
    encode_summary,
)
from cocut.output.transaction import Transaction
from cocut.ranker.job_count import choose_job_count
from cocut.ranker.results import RunResult, Segmentation

logger = logging.getLogger("cocut")


def list_saved_formats(output_directory: Path) -> list[str]:
    """Return the export formats of which `output_directory` holds a file that cocut wrote."""
    names = load_manifest(output_directory).files
    return [
        format_name
        for format_name, export in EXPORT_FORMATS.items()
        if any(
            (output_directory / name).exists()
            for pattern in export.list_patterns()
            for name in fnmatch.filter(names, re.sub(r"\{\w*\}", "*", pattern))
        )
    ]


def check_output(inputs: RunInputs, output_directory: Path, options: SaveOptions) -> None:
    """Raise, before segmentation, the CocutError that `save_run` would raise after it."""
    object_names = {name for seed in inputs.seeds.values() for name in seed.names}
    check_object_name(options.object_name, object_names)
    stems = assign_stems(inputs.photos)
    patterns = [MASK_PATTERN, INSTANCES_PATTERN, report.REPORT_FILENAME, SUMMARY_FILENAME]
    patterns += _list_patterns(options.formats, with_images=False)
    patterns += [LABELS_PATTERN] * (len(object_names) > 1)
    directory = OutputDirectory(output_directory, inputs.files)
    directory.check(expand_patterns(patterns, {stem: photo.name for photo, stem in stems.items()}))
    _update_manifest(directory, stems, (), inputs.accepted_photos, options)


def save_run(
    run: RunResult,
    inputs: RunInputs,
    output_directory: Path,
    options: SaveOptions,
    jobs: int | None = None,
) -> list[Path]:
    """Save `run` in one transaction, and return the paths of its exports, masks and report.

    Unless `options.clean`, the formats that `output_directory` holds are refreshed, and the
    results of photos outside `run` are retained.
    """
    if not run.photos:
        raise CocutError(f"no photo could be read, so nothing was written to {output_directory}")
    check_object_name(options.object_name, [finding.name for finding in run.photos[0].objects])
    input_stems = assign_stems(inputs.photos)
    stems = {segmentation.photo: input_stems[segmentation.photo] for segmentation in run.photos}
    job_count = jobs or choose_job_count(inputs.photos) or cpu_count()
    directory = OutputDirectory(output_directory, inputs.files)
    with directory.update_files() as transaction, ThreadPoolExecutor(job_count) as pool:
        saved_formats = [] if options.clean else list_saved_formats(output_directory)
        formats = list(dict.fromkeys([*options.formats, *saved_formats]))
        outliers = find_outlier_photos(run)
        earlier = _update_manifest(directory, stems, outliers, inputs.accepted_photos, options)
        manifest = directory.manifest
        run = name_object(run, manifest.object_name)
        retained = [name_summary(summary, manifest.object_name) for summary in earlier.retained]

        _write_results(transaction, run, stems, manifest.pixel_size, inputs.accepted_photos, pool)
        transaction.write(SUMMARY_FILENAME, encode_summary(run, stems, retained))
        stale_names = set(manifest.files) if options.clean else _list_stale_names(manifest, earlier)
        if formats:
            if saved_formats and earlier.summaries and not manifest.class_names:  # first release
                manifest.class_names = [finding.name for finding in earlier.summaries[0].objects]
            manifest.class_names = order_class_names(
                manifest.class_names,
                list_used_names(run, retained, manifest.photos),
                list(inputs.editor_marks.names.values()) if inputs.editor_marks else (),
            )
            segmentations = {stems[segmentation.photo]: segmentation for segmentation in run.photos}
            exporter = Exporter(directory, transaction, segmentations, retained, pool)
            stale_names -= exporter.write_formats(formats, list(options.formats))
        directory.remove_files(transaction, stale_names - manifest.discovery_files)
    if retained:
        logger.warning(
            "Kept the earlier results of %s that this run did not segment; --clean removes them.",
            format_count(len(retained), "photo"),
        )
    if formats and manifest.accepted_only:
        accepted_count = sum(entry.is_accepted for entry in manifest.photos.values())
        photo_count = format_count(len(manifest.photos), "photo")
        logger.info("The exports hold the accepted photos: %d of %s.", accepted_count, photo_count)
    patterns = [*_list_patterns(formats), MASK_PATTERN, report.REPORT_FILENAME]
    return list(dict.fromkeys(output_directory / pattern.split("/")[0] for pattern in patterns))


def _update_manifest(
    directory: OutputDirectory,
    stems: Mapping[Photo, str],
    outlier_photos: Collection[Photo],
    accepted_photos: Collection[Photo],
    options: SaveOptions,
) -> EarlierResults:
    """Enter the photos of `stems` and `options` in `directory.manifest`, without saving it."""
    if options.clean:
        directory.manifest, earlier = Manifest(files=directory.manifest.files), EarlierResults()
    else:
        earlier = load_earlier_results(directory, stems)
    manifest = directory.manifest
    manifest.photos = update_entries(earlier.entries, stems, outlier_photos, accepted_photos)
    manifest.object_name = options.object_name or manifest.object_name
    manifest.pixel_size = options.pixel_size or manifest.pixel_size
    manifest.cutout = options.cutout or manifest.cutout
    if options.val_fraction is not None and options.val_fraction != manifest.val_fraction:
        manifest.val_fraction = float(options.val_fraction)
        manifest.photos = {s: replace(entry, subset=None) for s, entry in manifest.photos.items()}
    if options.accepted_only is not None:
        manifest.accepted_only = bool(options.accepted_only)
    if manifest.accepted_only and not any(e.is_accepted for e in manifest.photos.values()):
        raise CocutError(
            "only accepted photos are to be exported, but there are none; accept some in "
            "`cocut edit`, or pass --no-accepted-only"
        )
    return earlier


def _list_stale_names(manifest: Manifest, earlier: EarlierResults) -> set[str]:
    """Return the files of the `earlier` photos that are removed unless the save still has them."""
    photo_names = {summary.stem: summary.photo_name for summary in earlier.summaries}
    names = expand_patterns(_list_patterns(EXPORT_FORMATS), photo_names)
    for summary in earlier.retained:
        del photo_names[summary.stem]
    names |= expand_patterns([MASK_PATTERN, LABELS_PATTERN, INSTANCES_PATTERN], photo_names)
    return names | {name for name in manifest.files if name.startswith(report.THUMBNAIL_PREFIX)}


def _write_results(
    transaction: Transaction,
    run: RunResult,
    stems: Mapping[Photo, str],
    pixel_size: PixelSize,
    accepted_photos: Collection[Photo],
    executor: Executor,
) -> None:
    """Write the masks, the label maps and the report."""

    def write_photo(segmentation: Segmentation) -> None:
        stem = stems[segmentation.photo]
        transaction.write(MASK_PATTERN.format(stem), encode.encode_mask_png(segmentation.mask))
        content = encode.encode_png(segmentation.instance_labels)
        transaction.write(INSTANCES_PATTERN.format(stem), content)
        if len(segmentation.objects) > 1:
            content = encode.encode_palette_png(segmentation.labels)
            transaction.write(LABELS_PATTERN.format(stem), content)
        content = report.encode_overlay_thumbnail(segmentation)
        transaction.write(report.get_thumbnail_name(segmentation.photo), content)

    def write_partner(photo: Photo) -> None:
        transaction.write(report.get_thumbnail_name(photo), report.encode_thumbnail(photo))

    list(executor.map(write_photo, run.photos))
    list(executor.map(write_partner, report.find_external_partners(run)))
    mask_names = {photo: MASK_PATTERN.format(stem) for photo, stem in stems.items()}
    page = report.render_report(run, mask_names, pixel_size, accepted_photos)
    transaction.write(report.REPORT_FILENAME, encode.encode_text(page))


def _list_patterns(formats: Iterable[str], with_images: bool = True) -> list[str]:
    return [p for name in formats for p in EXPORT_FORMATS[name].list_patterns(with_images)]
