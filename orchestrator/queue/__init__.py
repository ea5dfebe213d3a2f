"""Jobs and their states: SQL owns them, and Redis only calls workers to them."""
