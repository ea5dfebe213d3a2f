"""Data, models and programs that are fetched on first use."""
