"""Phrases that the terminal and the report share."""

from cocut.ranker.results import Segmentation


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def describe_presence(segmentation: Segmentation) -> str:
    """Return "present", "absent", or "alone" for a mask whose object no other photo shares."""
    if segmentation.present:
        return "present"
    return "alone" if segmentation.labels.any() else "absent"
