"""Using a finished run: export, load, predict and explain."""
