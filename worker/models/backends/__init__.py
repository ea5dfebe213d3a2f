"""How each kind of device computes."""
