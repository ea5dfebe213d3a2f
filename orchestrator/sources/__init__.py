"""What a grid can name: encoders, semantic parsers and knowledge graphs."""
