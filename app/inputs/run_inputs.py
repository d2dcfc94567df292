"""Everything that a run reads: its photos, its pool and its seeds."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from cocut.coseg.seeds import Seed
from cocut.features.io.frame_listing import select_frames
from cocut.features.io.photo import Photo
from cocut.inputs.editor_files import list_edits_files
from cocut.inputs.editor_marks import EditorMarks, find_editor_directory, load_run_marks
from cocut.inputs.photos import PhotoSources, convert_to_photos, deduplicate_photos
from cocut.inputs.seeds import (
    Annotations,
    SeedImageSources,
    list_annotation_paths,
    list_seed_files,
    load_seeds,
)
from cocut.models.errors import CocutError


@dataclass(frozen=True)
class RunInputs:
    photos: tuple[Photo, ...]
    pool: tuple[Photo, ...] | None = None  # by default the photos themselves
    seeds: Mapping[Photo, Seed] = field(default_factory=dict)
    seed_files: frozenset[Path] = frozenset()
    object_names: tuple[str, ...] = ()  # in label order; by default the seeds' names, sorted
    editor_marks: EditorMarks | None = None

    @property
    def accepted_photos(self) -> set[Photo]:
        """The photos whose mask the user accepted in the editor, or supplied finished."""
        is_accepted = {photo: seed.is_complete for photo, seed in self.seeds.items()}
        for photo, edits in self.editor_marks.edits.items() if self.editor_marks else ():
            if edits.seed_shapes is not None:
                is_accepted[photo] = edits.accepted is not None
        return {photo for photo in self.photos if is_accepted.get(photo)}

    @property
    def files(self) -> set[Path]:
        """Every file that the run reads, and so must not write."""
        sources = (photo.source for photo in (*self.photos, *(self.pool or ())))
        return {source for source in sources if isinstance(source, Path)} | self.seed_files


def load_run_inputs(
    photos: PhotoSources,
    pool: PhotoSources | None = None,
    scribbles: SeedImageSources | None = None,
    masks: SeedImageSources | None = None,
    annotations: Annotations | None = None,
    editor_directory: Path | None = None,
    frame_step: int = 1,
) -> RunInputs:
    """List the photos and read the seeds. Seed files are excluded from the photos.

    The editor's marks are read from `editor_directory`, if it has any, or else from `annotations`.
    A marked frame that `frame_step` passes over joins the pool.
    """
    inputs = _load_all_frames(photos, pool, scribbles, masks, annotations, editor_directory)
    return _apply_frame_step(inputs, frame_step)


def load_editor_inputs(
    photos: PhotoSources,
    editor_directory: Path,
    frame_step: int,
    pool: PhotoSources | None = None,
    scribbles: SeedImageSources | None = None,
    masks: SeedImageSources | None = None,
    annotations: Annotations | None = None,
) -> RunInputs:
    """List the editor's photos, and read the seeds to import; not those in `editor_directory`.

    The photos include the edited and the seeded frames that `frame_step` passes over.
    """
    own_path = editor_directory.resolve()
    paths = [path for path in list_annotation_paths(annotations) if path.resolve() != own_path]
    inputs = _load_all_frames(photos, pool, scribbles, masks, paths, None)
    names = list_edits_files(editor_directory)
    marked = {photo for photo in inputs.photos if photo.name in names or photo in inputs.seeds}
    return _apply_frame_step(inputs, frame_step, marked)


def _load_all_frames(
    photos: PhotoSources,
    pool: PhotoSources | None,
    scribbles: SeedImageSources | None,
    masks: SeedImageSources | None,
    annotations: Annotations | None,
    editor_directory: Path | None,
) -> RunInputs:
    files = list_seed_files(scribbles, masks, annotations)
    queries = _list_queries(photos, files)
    pool_photos = (
        [] if pool is None else deduplicate_photos(convert_to_photos(pool, "pool/", files), queries)
    )
    listed_photos = dict.fromkeys(queries + pool_photos)
    annotation_paths = list_annotation_paths(annotations)
    directory, other_paths = find_editor_directory(editor_directory, annotation_paths)
    seeds = load_seeds(listed_photos, scribbles, masks, other_paths)
    is_requested = other_paths != annotation_paths
    marks = load_run_marks(directory, listed_photos, is_requested) if directory else None
    seeds, names = marks.merge_seeds(seeds) if marks else (seeds, [])
    return RunInputs(tuple(queries), tuple(pool_photos) or None, seeds, files, tuple(names), marks)


def _apply_frame_step(
    inputs: RunInputs, frame_step: int, required_photos: Collection[Photo] = ()
) -> RunInputs:
    stepped = {*select_frames(inputs.photos, frame_step), *required_photos}
    queries = [photo for photo in inputs.photos if photo in stepped]
    pool = select_frames(inputs.pool or (), frame_step)
    selected = {*queries, *pool}
    if others := [photo for photo in inputs.seeds if photo not in selected]:  # or embedded ones
        pool = (pool or queries) + others
    return replace(inputs, photos=tuple(queries), pool=tuple(pool) or None)


def _list_queries(sources: PhotoSources, excluded_paths: Collection[Path] = ()) -> list[Photo]:
    photos = convert_to_photos(sources, excluded_paths=excluded_paths)
    if len({photo.name for photo in photos}) < len(photos):
        raise CocutError("two photos have the same name, so their masks would too")
    return photos
