"""The split of a data set into training and validation photos."""

import hashlib
import os
from base64 import b64decode
from collections.abc import Collection, Mapping, Sequence

from scipy.cluster.hierarchy import DisjointSet

from cocut.output.exports import TRAIN, VAL
from cocut.output.manifest import PhotoEntry
from cocut.output.near_duplicates import find_near_duplicates


def assign_subsets(
    entries: Mapping[str, PhotoEntry], empty_stems: Collection[str], val_fraction: float
) -> dict[str, str]:
    """Return the subset of each stem. An entry that has a subset keeps it.

    Near-duplicates and the frames of a clip form a group, which shares a subset. The new groups are
    visited in the order of a hash of their names, and join the validation set while that brings it
    closer to `val_fraction`. The photos of `empty_stems`, without annotations, count separately.
    """
    subsets = {stem: entry.subset for stem, entry in entries.items() if entry.subset}
    new_groups = []
    for group in _group_photos(entries):
        if earlier_subsets := {subsets[stem] for stem in group if stem in subsets}:
            subset = TRAIN if TRAIN in earlier_subsets else VAL
            subsets |= {stem: subset for stem in group if stem not in subsets}
        else:
            new_groups.append(group)
    new_groups.sort(key=lambda group: hashlib.sha256(os.fsencode(min(group))).digest())
    for is_empty in (False, True):
        groups = [g for g in new_groups if all(stem in empty_stems for stem in g) == is_empty]
        earlier = [subsets[s] for s in subsets if (s in empty_stems) == is_empty]
        sizes = [len(group) for group in groups]
        val_indices = _select_val_groups(sizes, earlier, val_fraction, VAL not in subsets.values())
        for index, group in enumerate(groups):
            subsets |= dict.fromkeys(group, VAL if index in val_indices else TRAIN)
    return subsets


def _select_val_groups(
    sizes: Sequence[int], earlier_subsets: Sequence[str], val_fraction: float, is_val_empty: bool
) -> set[int]:
    """Return indices into `sizes`. Neither subset stays empty if there are enough groups."""
    total = len(earlier_subsets) + sum(sizes)
    deficit = val_fraction * total - earlier_subsets.count(VAL)
    max_count = len(sizes) - (TRAIN not in earlier_subsets)
    selected: set[int] = set()
    for index, size in enumerate(sizes):
        if size < 2 * deficit and len(selected) < max_count:
            selected.add(index)
            deficit -= size
    if is_val_empty and not selected and val_fraction > 0 and max_count > 0:
        return {sizes.index(min(sizes))}
    return selected


def _group_photos(entries: Mapping[str, PhotoEntry]) -> list[set[str]]:
    """Join each photo without a subset to its near-duplicates, and each frame to its clip."""
    groups, first_frames = DisjointSet(entries), dict[str, str]()
    for stem, entry in entries.items():
        if entry.clip:
            groups.merge(stem, first_frames.setdefault(entry.clip, stem))
    thumbnails = {s: b64decode(entry.thumbnail) for s, entry in entries.items() if entry.thumbnail}
    stems = list(thumbnails)
    if query_indices := [i for i, stem in enumerate(stems) if not entries[stem].subset]:
        for first, second in find_near_duplicates(list(thumbnails.values()), query_indices):
            groups.merge(stems[first], stems[second])
    return groups.subsets()
