"""A command parses its flags, calls one function and prints."""
