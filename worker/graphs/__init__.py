"""Typed edges between tokens, and the part of them that a model reads."""
