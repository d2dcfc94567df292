"""Finding and decoding photos, and the cache of their features."""
