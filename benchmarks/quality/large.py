"""Measure the ARI of covey and its peers on large tables, cross-validated by table family.

Usage: python benchmarks/quality/large.py LARGE [--generated 460] [--peers leiden evoc ...]

For each fold, a graph ranker is trained without that fold's families, and AutoCluster then fits the
fold's tables of the kind "embedding". The embedded portfolio ranker has seen none of those.
"""

import tempfile
import time
import warnings

import folds
import numpy as np
import pandas as pd
from peers import LARGE_PEERS

import covey
from covey.geometry.agreement import compute_ari_with_true_labels
from covey.knowledge.store import KnowledgeBase, open_knowledge_base
from covey.orchestrator.offline.corpus import open_corpus
from covey.orchestrator.offline.ranker.graph_pools import EMBEDDING_KIND
from covey.orchestrator.offline.ranker.graph_training import train_graph_ranker

FOLD_COUNT = 6


def evaluate_table(entry, knowledge, peer_names):
    """Return the ARI of covey and of each peer on the table of ``entry``."""
    table = entry.load_table()
    X, start_time = table.features.values, time.process_time()
    model = covey.AutoCluster(knowledge=knowledge).fit(X)
    record = {"table": entry.name, "k": model.n_clusters_, "verdict": model.verdict_}
    record["CPU seconds"] = time.process_time() - start_time
    labelings = {"covey": model.labels_} | {name: LARGE_PEERS[name](X) for name in peer_names}
    ari = compute_ari_with_true_labels(list(labelings.values()), table.true_labels)
    best_level = compute_ari_with_true_labels(model.levels_, table.true_labels).max()
    return record | {"best level": best_level} | dict(zip(labelings, ari, strict=True))


def cross_validate(entries, pools, peer_names):
    """Yield the record of each table of embeddings."""
    family_folds = folds.assign_family_folds(entries, FOLD_COUNT)
    for fold in range(FOLD_COUNT):
        with tempfile.TemporaryDirectory() as directory:
            knowledge = KnowledgeBase(directory)
            training_pools = folds.select_training_pools(pools, family_folds, fold)
            knowledge.save_artifact("graph_ranker", train_graph_ranker(training_pools, seed=0))
            for name in ("ranker", "verdict"):
                knowledge.save_artifact(name, open_knowledge_base().get(name))
            for entry in entries:
                if entry.kind == EMBEDDING_KIND and family_folds[entry.family] == fold:
                    yield evaluate_table(entry, directory, peer_names)


def main():
    parser = folds.create_parser(__doc__)
    parser.set_defaults(generated=460)
    parser.add_argument("--peers", nargs="*", default=list(LARGE_PEERS))
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    entries = open_corpus(args.corpus)
    pools = folds.load_graph_pools(args, args.corpus, args.generated)
    results = pd.DataFrame(cross_validate(entries, pools, args.peers)).set_index("table")
    print(results.round(3).to_string(), end="\n\n")
    print(results.select_dtypes(np.number).mean().round(3).to_string())


if __name__ == "__main__":
    main()
