"""Frozen descriptions of grids, models, pipelines and jobs."""
