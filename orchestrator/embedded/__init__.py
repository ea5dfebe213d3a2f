"""The private Redis and worker that a command starts when there is no cluster."""
