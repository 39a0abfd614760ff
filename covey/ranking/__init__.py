"""Candidate features, the learned ranker and the verdict.

The string names of the features are keys of the version 1 ranker and verdict artifacts. Renaming
one, or changing its definition, requires retraining and a new format version.
"""
