"""The graphs that recli builds."""
