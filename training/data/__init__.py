"""Labelled examples, folds, and synthetic training data."""
