"""Find the graph, layer and settings that work best for relation extraction on your data."""
