"""From plain documents to triples: in this process, as jobs, or behind a server."""
