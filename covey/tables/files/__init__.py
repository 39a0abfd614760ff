"""Readers and writers of table files that preserve the original values."""
