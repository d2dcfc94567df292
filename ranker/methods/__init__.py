"""The implementations of the method interface, and their registry."""
