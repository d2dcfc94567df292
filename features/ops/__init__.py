"""Array operations that all stages share: resizing, colour spaces, vectors."""
