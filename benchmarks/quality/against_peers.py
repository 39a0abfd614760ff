"""Measure the mean ARI of covey and its peers, with k not given, cross-validated by table family.

Usage: python benchmarks/quality/against_peers.py CORPUS LARGE [--presets fast default] [--rows 700]

For each fold, both rankers are trained without that fold's families, and AutoCluster then fits the
fold's raw tables with it. Generated classification tasks are fitted, to detect errors, but are not
scored.
"""

import tempfile
import time
import warnings
from functools import partial

import folds
import numpy as np
import pandas as pd
from peers import BASELINE_NAME, PEERS, encode_features
from sklearn.metrics import adjusted_rand_score

import covey
from covey._utils.thread_limits import limit_threads
from covey.geometry.agreement import compute_ari_with_true_labels
from covey.knowledge.store import KnowledgeBase, open_knowledge_base
from covey.orchestrator.offline.corpus import encode_class_labels
from covey.orchestrator.offline.ranker.graph_training import train_graph_ranker
from covey.orchestrator.offline.ranker.training import PretrainedRanker
from covey.tables import infer_schema, read_table


def fit_covey(frame, preset, knowledge):
    """Fit, and return a function that gives the top three labelings outside the timed section."""
    model = covey.AutoCluster(preset=preset, knowledge=knowledge).fit(frame)
    return lambda: [model.labels_, *model.alternatives_[:2]]


def fit_peer(peer, X):
    labels = peer(X)
    return lambda: [labels]


def evaluate_tools(entry, max_rows, presets, knowledge):
    """Yield the ARI and CPU time of each tool on the table of ``entry``."""
    frame = read_table(entry.source).frame
    frame = frame.sample(min(max_rows, len(frame)), random_state=0)
    true_labels, frame = encode_class_labels(frame["class"]), frame.drop(columns="class")
    X = encode_features(infer_schema(frame).extract_features(frame))
    tools = {f"covey, {preset}": partial(fit_covey, frame, preset, knowledge) for preset in presets}
    if is_scored := not entry.is_classification_task:
        tools |= {name: partial(fit_peer, peer, X) for name, peer in PEERS.items()}
    for tool, fit_tool in tools.items():
        record = {"tool": tool, "table": entry.name, "kind": entry.kind, "family": entry.family}
        start_time = time.process_time()
        try:
            get_labelings = fit_tool()
            seconds = time.process_time() - start_time
            ari = compute_ari_with_true_labels(get_labelings(), true_labels)
        except Exception as error:
            print(f"{tool} failed on {entry.name}: {error}")
            seconds, ari = np.nan, np.zeros(1)
        if tool == "covey, default" and is_scored and np.isfinite(seconds):
            other_labels = covey.AutoCluster(knowledge=knowledge, seed=1).fit(frame).labels_
            record["seed_ari"] = adjusted_rand_score(get_labelings()[0], other_labels)
        yield record | {"is_scored": is_scored, "ari": ari[0], "top_3": ari.max(), "cpu": seconds}


def summarize_results(results):
    scored = results[results["is_scored"]]
    median_seconds = scored.pivot(index="table", columns="tool", values="cpu").median()
    top_3 = folds.average_over_families(scored, "tool", "top_3")
    table = folds.average_over_families(scored, "tool", "ari").join(
        top_3, rsuffix=", best of three"
    )
    table["median CPU seconds"] = median_seconds
    table["time relative to k-means"] = median_seconds / median_seconds[BASELINE_NAME]
    table["tables"] = results.groupby("tool").size()
    table["errors"] = results["cpu"].isna().groupby(results["tool"]).sum()
    return table


def compute_baseline_differences(results):
    """Return the mean ARI difference from the baseline, and its standard error over families."""
    means = results[results["is_scored"]].pivot_table("ari", ["kind", "family"], "tool")
    return means.sub(means[BASELINE_NAME], axis=0).groupby("kind").agg(["mean", "sem"]).T.unstack()


def main():
    parser = folds.create_parser(__doc__)
    parser.add_argument("large", help="the corpus of the graph ranker")
    parser.add_argument("--presets", nargs="+", default=["fast", "default"])
    parser.add_argument("--rows", type=int, default=700)
    parser.add_argument("--output", help="a CSV file for the results of each table")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    entries, pools = folds.load_entries_and_pools(args)
    family_folds, records = folds.assign_family_folds(entries), []
    graph_pools = folds.load_graph_pools(args, args.large)
    pretrained = PretrainedRanker(pools, seed=0)
    for fold in range(folds.FOLD_COUNT):
        with tempfile.TemporaryDirectory() as directory:
            knowledge = KnowledgeBase(directory)
            training_pools = folds.select_training_pools(pools, family_folds, fold)
            knowledge.save_artifact("ranker", pretrained.fine_tune(training_pools))
            training_pools = folds.select_training_pools(graph_pools, family_folds, fold)
            knowledge.save_artifact("graph_ranker", train_graph_ranker(training_pools, seed=0))
            # The verdict model was trained on the test tables, but it does not affect the labels.
            knowledge.save_artifact("verdict", open_knowledge_base().get("verdict"))
            with limit_threads():
                for entry in entries:
                    if family_folds[entry.family] == fold:
                        records += evaluate_tools(entry, args.rows, args.presets, directory)
    results = pd.DataFrame(records)
    if args.output:
        results.to_csv(args.output, index=False)
    print(summarize_results(results).round(3).to_string(), end="\n\n")
    print(compute_baseline_differences(results).round(3), end="\n\n")
    print(folds.average_over_families(results[results["is_scored"]], "tool", "seed_ari").dropna())


if __name__ == "__main__":
    main()
