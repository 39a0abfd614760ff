"""The effect of installing plugins on the default clustering, over a corpus of labelled tables.

The plugins are a t-SNE view, which creates gaps in any data, and two ordinary algorithms. Use
tables that the ranker was not trained on, such as those of 'covey corpus generate --seed 777'.
"""

import argparse
import time
import warnings

import pandas as pd
from sklearn.cluster import AgglomerativeClustering, BisectingKMeans
from sklearn.manifold import TSNE

import covey
from covey.geometry.agreement import compute_ari_with_true_labels
from covey.orchestrator.offline.corpus import encode_class_labels, open_corpus
from covey.plugins import Algorithm, Int
from covey.registry import default_registry
from covey.tables import read_table
from covey.views.transformer import make_transformer_view

PLUGIN_NAMES = ["bisecting", "average", "tsne"]


class Plugin:
    @covey.hookimpl
    def covey_algorithms(self):
        space = {"n_clusters": Int(2, 10)}
        return [
            Algorithm.from_estimator("bisecting", BisectingKMeans, space),
            Algorithm.from_estimator("average", AgglomerativeClustering, space, linkage="average"),
        ]

    @covey.hookimpl
    def covey_views(self):
        return [make_transformer_view("tsne", TSNE, perplexity=10, max_iter=400, init="random")]


def evaluate_table(entry, max_rows):
    frame = read_table(entry.source).frame
    frame = frame.sample(min(max_rows, len(frame)), random_state=0)
    true_labels, frame = encode_class_labels(frame["class"]), frame.drop(columns="class")
    record, labelings = {"table": entry.name}, []
    for name, exclude in [("without", PLUGIN_NAMES), ("with", None)]:
        start_time = time.process_time()
        model = covey.AutoCluster(exclude=exclude).fit(frame)
        record[f"CPU seconds {name}"] = time.process_time() - start_time
        record[f"ARI {name}"] = compute_ari_with_true_labels([model.labels_], true_labels)[0]
        labelings.append(model.labels_)
    winners = [name for name in (model.algorithm_, model.view_) if name in PLUGIN_NAMES]
    is_changed = (labelings[0] != labelings[1]).any()
    return record | {"winner": " in ".join(winners) or "built-in", "changed": is_changed}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--rows", type=int, default=300)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    default_registry().register(Plugin(), "benchmark")
    results = pd.DataFrame(evaluate_table(entry, args.rows) for entry in open_corpus(args.corpus))
    print(results.round(2).to_string(index=False), end="\n\n")
    by_winner = results.groupby("winner")
    print(by_winner.mean(numeric_only=True).assign(tables=by_winner.size()).round(3).to_string())


if __name__ == "__main__":
    main()
