"""A whole grid: where its slots' time goes, and what pruning saves and costs."""
