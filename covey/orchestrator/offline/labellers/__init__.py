"""Reading of a corpus of labelled tables, and training of a column labeller on it."""
