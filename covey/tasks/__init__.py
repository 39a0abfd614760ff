"""Task discovery: proposal, validation, ranking and training of prediction tasks."""
