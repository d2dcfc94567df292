"""Seeds, logits, energies and the cut."""
