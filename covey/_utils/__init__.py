"""Internal utilities: argument validation, threads, atomic writes and optional imports."""
