"""What submitters and workers agree on."""
