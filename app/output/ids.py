"""The class, image and annotation ids of a data set, which later runs keep."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import count, islice

from cocut.output.manifest import PhotoEntry


def order_class_names(
    earlier_names: Sequence[str], used_names: Sequence[str], editor_names: Collection[str] = ()
) -> list[str]:
    """Return the names in the order of their class ids.

    Each of `used_names` keeps its index in `earlier_names`. A new name takes the index of one that
    is no longer used, or else the next. An unused name stays only where later ids depend on it.
    The editor's user sets the order, so `editor_names` take their indices in that order.
    """
    new_names = iter([name for name in used_names if name not in earlier_names])
    names = [name if name in used_names else next(new_names, name) for name in earlier_names]
    names += new_names
    while names[-1] not in used_names:
        names.pop()
    if not editor_names:
        return names
    ordered_names = (name for name in editor_names if name in used_names)
    return [next(ordered_names) if n in editor_names else n for n in names if n in used_names]


def assign_ids(
    entries: Mapping[str, PhotoEntry], instance_counts: Mapping[str, int]
) -> dict[str, PhotoEntry]:
    """Give the photos of `instance_counts` the ids that they lack, after all those in `entries`."""
    image_ids = count(max(entry.image_id for entry in entries.values()) + 1)
    used_ids = (number for entry in entries.values() for number in entry.annotation_ids)
    annotation_ids = count(max(used_ids, default=0) + 1)
    numbered = {}
    for stem, instance_count in instance_counts.items():
        entry = entries[stem]
        missing_count = max(instance_count - len(entry.annotation_ids), 0)
        numbered[stem] = replace(
            entry,
            image_id=entry.image_id or next(image_ids),
            annotation_ids=(*entry.annotation_ids, *islice(annotation_ids, missing_count)),
        )
    return numbered
