"""Photo I/O and feature extraction."""
