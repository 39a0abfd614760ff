"""Cross-validation folds grouped by table family, and means that weight each family equally."""

import argparse

import numpy as np

from covey.api.workers import create_executor
from covey.orchestrator.offline.corpus import open_corpus
from covey.orchestrator.offline.ranker.graph_pools import collect_graph_pools
from covey.orchestrator.offline.ranker.pools import GENERATED_KIND
from covey.orchestrator.offline.ranker.stage import (
    MAX_CORPUS_ROWS,
    collect_training_pools,
    get_pool_cache_key,
)

FOLD_COUNT = 4


def create_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpus")
    parser.add_argument("--generated", type=int, default=2000, help="generated training tables")
    parser.add_argument("--cache", help="the cache directory, which 'covey learn' can share")
    parser.add_argument("--jobs", type=int, default=1, help="processes that build candidate pools")
    return parser


def create_pool_executor(args):
    options = {"seed": 0, "n_jobs": args.jobs, "ray": None, "cache": args.cache, "progress": None}
    return create_executor(max_rows=MAX_CORPUS_ROWS, **options)


def load_entries_and_pools(args):
    """Return the entries of ``args.corpus``, and the candidate pools that train the ranker."""
    entries = open_corpus(args.corpus)
    return entries, collect_training_pools(create_pool_executor(args), entries, args.generated)


def load_graph_pools(args, corpus, generated_count=460):
    """Return the candidate pools that train the graph ranker."""
    executor = create_pool_executor(args)
    cache_key = get_pool_cache_key(executor.context)
    return collect_graph_pools(executor, open_corpus(corpus), generated_count, cache_key)


def assign_family_folds(entries, fold_count=FOLD_COUNT):
    """Return the fold index of each family, stratified into real and synthetic families."""
    kinds = {entry.family: entry.kind for entry in entries}
    families = sorted(np.random.default_rng(0).permutation(sorted(kinds)).tolist(), key=kinds.get)
    return {family: index % fold_count for index, family in enumerate(families)}


def select_training_pools(pools, family_folds, test_fold):
    """Return the pools of generated tables and of the families outside ``test_fold``."""
    return [
        pool
        for pool in pools
        if pool.meta["kind"] == GENERATED_KIND or family_folds.get(pool.meta["family"]) != test_fold
    ]


def average_over_families(results, group_column, value_column):
    """Average the family means, with a row per ``group_column`` value and a column per kind."""
    means = results.groupby([group_column, "kind", "family"], sort=False)[value_column].mean()
    return means.groupby([group_column, "kind"], sort=False).mean().unstack()
