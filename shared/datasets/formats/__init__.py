"""A reader for each layout of file."""
