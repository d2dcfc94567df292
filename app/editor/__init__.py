"""`cocut edit`: a local page on which masks are seen, corrected and exported."""
