"""From text to what a model reads."""
