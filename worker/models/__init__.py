"""The graph layers and the classifier."""
