"""Training the deep method's networks with PyTorch. Only this package imports torch."""
