"""What a grid's stored results show."""
