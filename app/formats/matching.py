"""Matching the file names in seeds to photos."""

import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

import cv2

from cocut.features.io.discovery import MANIFEST_FILENAME, resolve_parent_path, resolve_photo_path
from cocut.features.io.frame_listing import create_photo, get_clip_alias, get_file_path
from cocut.features.io.photo import Photo
from cocut.features.ops.resize import downscale_to_area
from cocut.models.errors import CocutError, PhotoReadError

PathParts = tuple[str, ...]
MatchScore = tuple[bool, bool, int, bool, bool]  # ordered; see `_score_match`

ROBOFLOW_NAME = re.compile(r"(.+)_[a-z]{3,4}\.rf\.[0-9a-z]+(\.\w+)?")
LABEL_STUDIO_NAME = re.compile(r"(?!(?:19|20)\d\d[01]\d[0-3]\d)[0-9a-f]{8}(?:-|__)(.+?)(\.\w+)?")
SPLIT_NAME = re.compile(r"(train|val|test)(?:ing|id|idation)?[_-]?\d*")
THUMBNAIL_PIXELS = 32 * 32
MAX_THUMBNAIL_DIFFERENCE = 12  # grey levels that recompression may change

logger = logging.getLogger("cocut")


class PhotoIndex:
    """Looks photos up by paths as other tools and operating systems spell them."""

    def __init__(self, photos: Iterable[Photo]) -> None:
        self._photos = list(photos)
        self._by_path: dict[Path, Photo] = {}
        self._by_name: dict[PathParts, list[Photo]] = defaultdict(list)
        for photo in self._photos:
            if path := resolve_photo_path(photo):
                self._by_path[path] = photo
            if get_clip_alias(photo):
                self._by_path[resolve_parent_path(Path(photo.path).parent)] = photo
            for parts in {name := split_path(photo.name), _remove_extension(name)}:
                self._by_name[parts].append(photo)

    def get_by_path(self, directory: Path, path: str) -> Photo | None:
        """Return the photo whose file is at `path` relative to `directory`."""
        with suppress(ValueError, OSError):  # not a valid path on this system
            return self._by_path.get(resolve_parent_path(directory / path.replace("\\", "/")))
        return None

    def find_by_name(self, path: str, is_stated: bool = False) -> dict[Photo, MatchScore]:
        """Return the best matches of `path`, which may lack an extension.

        A path that an annotation file states (`is_stated`) may also have further parent
        directories, or another extension than the photo's.
        """
        parts = split_path(path)
        for query in (parts, _remove_extension(parts)) if is_stated else (parts,):
            photos = self._by_name.get(query) or self._by_path_suffix.get(query)
            if not photos and is_stated:
                photos = [p for n in range(1, len(query)) for p in self._by_name.get(query[n:], ())]
            if photos:
                return _select_best({p: _score_match(p, query, path, True) for p in photos})
        aliases = self._by_frame_alias
        if frames := aliases.get(parts) or (is_stated and aliases.get(_remove_extension(parts))):
            return _select_best({p: _score_match(p, parts, path, False) for p in frames})
        for pattern in (ROBOFLOW_NAME, LABEL_STUDIO_NAME) if parts else ():
            if match := pattern.fullmatch(parts[-1]):
                photos = self._by_slug.get(_slugify(match[1]), [])
                return _select_best({p: _score_match(p, parts, path, False) for p in photos})
        return {}

    @cached_property
    def _by_path_suffix(self) -> dict[PathParts, list[Photo]]:
        index = defaultdict(list)
        for photo in self._photos:
            paths = (split_path(photo.name), split_photo_path(photo))
            suffixes = {path[start:] for path in paths for start in range(len(path))}
            for suffix in suffixes | set(map(_remove_extension, suffixes)):
                index[suffix].append(photo)
        return index

    @cached_property
    def _by_frame_alias(self) -> dict[PathParts, list[Photo]]:
        """Index frames by `clip_000012` and CVAT's `frame_000012`, and the first by its clip."""
        index = defaultdict(list)
        for photo in (photo for photo in self._photos if photo.frame):
            *_, clip, number = name = split_path(photo.name)
            aliases = {(*name[:-2], f"{clip}_{number}"), (*name[:-1], f"frame_{number}")}
            if clip_alias := get_clip_alias(photo):
                aliases |= {split_path(clip_alias), name[:-1]}
            for suffix in {alias[start:] for alias in aliases for start in range(len(alias))}:
                index[suffix].append(photo)
        return index

    @cached_property
    def _by_slug(self) -> dict[str, list[Photo]]:
        index = defaultdict(list)
        for photo in self._photos:
            index[_slugify(PurePosixPath(split_path(photo.name)[-1]).stem)].append(photo)
        return index


def is_other_photo(photo: Photo, stated_path: str, annotation_path: Path) -> bool:
    """Whether `stated_path` refers to another image than `photo`, although their names match.

    If the path exists, relative to the annotation file or in a sibling directory of the photo's,
    the content decides. Otherwise the paths must not name different train, val or test splits.
    """
    stated = PurePosixPath(stated_path.replace("\\", "/"))
    stated_directories = split_path(stated_path)[:-1]
    photo_directories = split_photo_path(photo)[:-1]
    candidates = [
        annotation_path.parent / stated,
        annotation_path.absolute().parent.parent / stated,
    ]
    del candidates[2 if stated_directories else 1 :]
    depth = _count_common_suffix(stated_directories, photo_directories) + 1
    if depth <= len(stated_directories) and (photo_path := resolve_photo_path(photo)):
        ancestors = photo_path.parents[depth : depth + 1]
        candidates += [ancestor.joinpath(*stated.parts[-depth - 1 :]) for ancestor in ancestors]
    existing = (path for path in candidates if os.path.isfile(get_file_path(path)))  # noqa: PTH113
    if existing_path := next(existing, None):
        with suppress(PhotoReadError):
            return not _is_same_image(photo, create_photo(photo.name, existing_path))
    stated_splits = _find_splits(stated_directories[-2:])
    if not stated_splits and not annotation_path.with_name(MANIFEST_FILENAME).exists():
        # The file's location may name the split: labels/train/a.json or instances_train.json.
        stem = annotation_path.stem.casefold().replace(Path(photo.name).stem.casefold(), "")
        words = [annotation_path.parent.name.casefold(), *re.split(r"[\W_]", stem)]
        stated_splits = _find_splits(words)
    photo_splits = _find_splits(photo_directories[-2:])
    return bool(stated_splits and photo_splits and stated_splits.isdisjoint(photo_splits))


def get_single_match(photos: Iterable[Photo], source: str) -> Photo | None:
    """Return the only match of the seed `source`, or None. Several matches are an error."""
    first, second, *_ = *photos, None, None
    if first and second:
        path = Path(first.path).absolute()
        raise CocutError(
            f"{source}: fits both {first.path} and {second.path}; name the photo more fully, "
            f"as in {path.parent.name}/{path.name}.png"
        )
    return first


def report_unmatched(sources: Sequence[str], has_matches: bool) -> None:
    """Warn about seeds without a photo, or raise if no other seed has one."""
    if sources and not has_matches:
        raise CocutError(
            f"{sources[0]}: no photo has this name and path, among the photos or in the pool; "
            "add its photo to either, or correct the name"
        )
    if sources:
        logger.warning(
            "Skipped %d seed(s) with no photo: %s%s",
            *(len(sources), ", ".join(sources[:5]), ", ..." * (len(sources) > 5)),
        )


def split_path(path: str) -> PathParts:
    """Normalize for macOS's decomposed accents and Windows's backslashes and letter case."""
    return PurePosixPath(unicodedata.normalize("NFC", path).casefold().replace("\\", "/")).parts


def split_photo_path(photo: Photo) -> PathParts:
    is_file = isinstance(photo.source, Path)
    return split_path(os.path.abspath(photo.path) if is_file else photo.name)  # noqa: PTH100


def _score_match(photo: Photo, query: PathParts, spelling: str, is_literal: bool) -> MatchScore:
    """Score by: not renamed, whole name, common directory count, same extension, same case."""
    name = split_path(photo.name)
    paths = (name, split_photo_path(photo))
    directory_count = max(_count_common_suffix(path[:-1], query[:-1]) for path in paths)
    same_case = PurePosixPath(photo.name).stem in spelling
    return is_literal, name[:-1] == query[:-1], directory_count, name[-1] == query[-1], same_case


def _select_best(scores: dict[Photo, MatchScore]) -> dict[Photo, MatchScore]:
    best_score = max(scores.values(), default=None)
    return {photo: score for photo, score in scores.items() if score == best_score}


def _is_same_image(first: Photo, second: Photo) -> bool:
    """Whether two files are copies, allowing for recompression."""
    if first.digest == second.digest:
        return True
    if first.shape != second.shape:
        return False
    thumbnails = [downscale_to_area(photo.read(), THUMBNAIL_PIXELS) for photo in (first, second)]
    difference = cv2.cvtColor(cv2.absdiff(thumbnails[0], thumbnails[1]), cv2.COLOR_RGB2GRAY)
    return bool(difference.max() <= MAX_THUMBNAIL_DIFFERENCE)


def _find_splits(names: Iterable[str]) -> set[str]:
    return {match[1] for name in names if (match := SPLIT_NAME.fullmatch(name))}


def _count_common_suffix(first: PathParts, second: PathParts) -> int:
    pairs = list(zip(reversed(first), reversed(second), strict=False))
    return next((count for count, (a, b) in enumerate(pairs) if a != b), len(pairs))


def _remove_extension(parts: PathParts) -> PathParts:
    return (*parts[:-1], PurePosixPath(parts[-1]).stem) if parts else parts


def _slugify(stem: str) -> str:
    """Upload services replace spaces and punctuation in file names."""
    return re.sub(r"[\W_]+", "-", stem).strip("-")
