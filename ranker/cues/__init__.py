"""The cues that the RankSVM scores a candidate partner by."""
