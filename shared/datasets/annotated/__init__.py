"""Corpora from annotation tools: documents with entities and relations, and their pairs."""
