"""Frozen token vectors."""
