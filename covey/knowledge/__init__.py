"""Storage of learned artifacts, and the embedded knowledge base."""
