"""From a spec to cells and jobs, and from those to a stored grid."""
