"""Alembic revisions of recli's database."""
