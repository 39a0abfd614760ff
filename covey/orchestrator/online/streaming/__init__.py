"""The passes over all rows of a table that does not fit in memory."""
