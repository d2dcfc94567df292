"""Annotation file formats. One module holds the reader and the writer of a format."""
