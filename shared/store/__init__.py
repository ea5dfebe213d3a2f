"""The SQL database and the artifact folder."""
