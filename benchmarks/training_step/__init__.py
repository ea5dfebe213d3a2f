"""The training step, beside PyTorch Geometric's."""
