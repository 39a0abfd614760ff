"""Comparisons of components, in which every learned model is refitted in each fold.

SRC is Spearman's rank correlation, MRR is the mean reciprocal rank, and ARI is the adjusted Rand
index against the true labels.
"""
