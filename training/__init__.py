"""Labelled sets, fitting and evaluation."""
