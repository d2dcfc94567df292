"""The cues of each method, in the column order of its weights. Models store these names."""

SOURCE_CUE_NAMES = ("separability", "cut_uncertainty", "components", "object_area", "marked")
_COMMON_CUE_NAMES = (
    *SOURCE_CUE_NAMES,
    *("gist_distance", "embedding_similarity", "shape_similarity", "size_difference"),
)
CUE_NAMES = {
    "classic": (
        *_COMMON_CUE_NAMES,
        *("colour_similarity", "background_similarity", "confusion", "camouflage"),
        *("gradient_similarity", "background_gradients", "match_quality", "match_coverage"),
        *("place_similarity", "object_distance", "background_distance"),
        *("pool_area", "pool_agreement", "pool_salience"),
        *("trial_area", "trial_uncertainty", "trial_components", "trial_agreement"),
        *("trial_own_agreement", "trial_constancy", "trial_salience"),
    ),
    "format1": (
        *_COMMON_CUE_NAMES,
        *("object_similarity", "background_similarity", "colour_similarity", "confusion"),
        *("match_quality", "match_coverage", "typicality", "reciprocity"),
        *("trial_similarity", "trial_typicality", "trial_uncertainty", "trial_area"),
        *("trial_components", "trial_agreement", "trial_own_agreement"),
    ),
}
CUE_NAMES["deep"] = (
    *CUE_NAMES["format1"],
    "trial_presence",
    "trial_overlap",
    "partner_overlap",
    "trial_match",
)
