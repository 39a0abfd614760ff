"""The off-line phase, which builds a knowledge base from a corpus of labelled tables.

``pipeline.run_offline_phase`` is the entry point. It uses four classes:

- ``JobExecutor`` runs jobs locally or on a Ray cluster.
- ``JobCache`` stores their results on disk.
- ``CorpusResults`` provides the grid search results and the meta-features of the tables.
- ``KnowledgeBuilder`` trains the artifacts of the knowledge base on those results.
"""
