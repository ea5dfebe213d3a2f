"""One HTML file that tells a grid's whole story, and works offline."""
