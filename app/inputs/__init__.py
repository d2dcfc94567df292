"""Loading the photos, seeds and data sets that a user passes."""
