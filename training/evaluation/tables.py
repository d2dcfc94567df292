"""The tables of `evaluate` and their variants. --help imports this module, so it avoids NumPy."""

TABLES = {
    "default": ("default",),
    "partners": ("alone", "random", "gist", "embedding", "ranker", "top_k", "upper_bound"),
    "ablation": ("default", "pairwise", "alone"),
    "strokes": ("strokes", "strokes_pairwise"),
}
DEFAULT_TABLES = ("default", "partners", "strokes")
COMPARISONS = (
    ("default", "alone"),
    ("default", "pairwise"),
    ("ranker", "random"),
    ("ranker", "gist"),
    ("ranker", "embedding"),
    ("upper_bound", "random"),
    ("strokes", "strokes_pairwise"),
)
MEASURES = ("J", "P", "F")
# Where a set has instances, the "default" variant is also scored under this key, by each rule.
INSTANCES = "instances"
INSTANCE_RULES = ("cocut", "components", "large_components")
