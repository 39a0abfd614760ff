"""Training of the ranker and the verdict."""
