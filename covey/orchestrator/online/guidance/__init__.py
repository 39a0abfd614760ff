"""Steering of the search by known labels, pairs, answers, weights, sizes and an outcome."""
