"""What a model reads, as arrays: tokens, edges, vectors and batches of them."""
