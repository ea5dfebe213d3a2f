"""Semantic graphs in other programs' formats, and the weights of the built-in labeller."""
