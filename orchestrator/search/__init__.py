"""A cell's search for its best settings."""
