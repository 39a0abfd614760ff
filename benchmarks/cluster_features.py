"""Measure AutoGluon's accuracy with and without cluster features, on identical splits.

Usage: python benchmarks/cluster_features.py CORPUS [--tables N]

One table is taken from each family of real tables. The silhouette selects the clustering, because
the embedded ranker may have been trained on the labels of these tables.
"""

import argparse
import sys
import tempfile
import warnings

# Block Ray, which contacts the network when it starts. This benchmark is sequential.
sys.modules["ray"] = None

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
from autogluon.features.generators import AutoMLPipelineFeatureGenerator  # noqa: E402
from autogluon.tabular import TabularPredictor  # noqa: E402
from sklearn.model_selection import train_test_split  # noqa: E402

from covey.autogluon import ClusterFeatureGenerator  # noqa: E402
from covey.orchestrator.offline.corpus import open_corpus  # noqa: E402

MODELS = {"GBM": {"num_boost_round": 300}, "LR": {}, "KNN": {}}
CLUSTER_OPTIONS = {"k by silhouette": {}, "k = 10": {"k": 10}}


def build_training_frame(table):
    """Return the rows of ``table`` whose class has at least 15 rows, with the label ``y``."""
    features, labels = table.features, pd.Series(table.true_labels)
    frame = pd.DataFrame(features.values).add_prefix("x")
    frame = frame.astype(dict.fromkeys(frame.columns[features.categorical], "category"))
    return frame.assign(y=labels)[(labels >= 0) & (labels.map(labels.value_counts()) >= 15)]


def measure_accuracies(train, test, generators):
    """Return the test accuracy of each model, trained with the extra feature ``generators``."""
    pipeline = AutoMLPipelineFeatureGenerator(custom_feature_generators=generators, verbosity=0)
    with tempfile.TemporaryDirectory() as directory:
        predictor = TabularPredictor("y", path=directory, verbosity=0).fit(
            train, feature_generator=pipeline, hyperparameters=MODELS, num_cpus=1, num_gpus=0
        )
        return predictor.leaderboard(test).set_index("model")["score_test"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--tables", type=int, default=40)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    entries_by_family = {
        entry.family: entry
        for entry in open_corpus(args.corpus)
        if entry.kind == "real" and not entry.is_classification_task
    }
    entries, results = list(entries_by_family.values()), {}
    for index in np.random.default_rng(0).permutation(len(entries)):
        frame = build_training_frame(entries[index].load_table(max_rows=700))
        if len(frame) < 200 or frame["y"].nunique() < 2 or frame.shape[1] > 100:
            continue
        split = train_test_split(frame, test_size=0.4, random_state=0, stratify=frame["y"])
        scores = {"baseline": measure_accuracies(*split, None)}
        for name, options in CLUSTER_OPTIONS.items():
            generator = ClusterFeatureGenerator(objective="silhouette", preset="fast", **options)
            scores[name] = measure_accuracies(*split, [generator])
        results[entries[index].name] = pd.DataFrame(scores).dropna()
        if len(results) == args.tables:
            break
    for model, scores in pd.concat(results).groupby(level="model"):
        print(f"{model}: {len(scores)} tables, baseline accuracy {scores['baseline'].mean():.3f}")
        for name in CLUSTER_OPTIONS:
            gain = scores[name] - scores["baseline"]
            print(
                f"  {name:<16} gain {gain.mean():+.3f} ± {gain.sem():.3f}, "
                f"better on {(gain > 0).sum()}, worse on {(gain < 0).sum()}"
            )


if __name__ == "__main__":
    main()
