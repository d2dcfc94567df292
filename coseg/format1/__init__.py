"""Inference with format-1 deep models. Nothing else uses this package, and nothing trains it."""
