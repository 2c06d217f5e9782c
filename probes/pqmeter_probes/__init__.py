"""Finding and running the C programs."""
