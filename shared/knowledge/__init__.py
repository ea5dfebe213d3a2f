"""Knowledge graphs: reading them, and the compact form that they are stored in."""
