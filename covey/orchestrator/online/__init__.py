"""The on-line phase: from a table to a fitted model. ``pipeline.run_pipeline`` lists the stages."""
