"""Choosing partners, and the pipeline that ranks and then cuts."""
