"""One training, from arrays to predictions."""
