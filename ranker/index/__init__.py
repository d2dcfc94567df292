"""The persistent index of a pool, and partner queries on it."""
