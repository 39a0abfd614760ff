"""The two phases that run the registered components.

``online.pipeline.run_pipeline`` clusters one table. ``offline`` runs the same components over a
corpus of labelled tables, and builds the knowledge base that the on-line phase reads.
"""
