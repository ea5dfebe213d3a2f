"""Tokens and dependency trees."""
