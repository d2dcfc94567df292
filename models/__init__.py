"""The fitted weights and their format."""
