"""The deep method: a network over a group of photos, and object proposals as cliques."""
