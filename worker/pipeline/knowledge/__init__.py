"""What a knowledge graph adds to a dataset: paths, vectors and an audit."""
