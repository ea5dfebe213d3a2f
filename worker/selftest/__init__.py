"""Proves a device on generated data. It needs only torch and NumPy."""
