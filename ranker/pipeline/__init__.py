"""The stages of a run: extract, estimate, rank, refine, cut."""
