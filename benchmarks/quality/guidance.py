"""Measure the mean ARI with answers and with known labels, cross-validated by table family.

Usage: python benchmarks/quality/guidance.py CORPUS [--half 0|1] [--rows 700] [--output FILE]

The guidance constants were tuned on half 0 of the families, so half 1 gives unbiased figures. Each
table is fitted with a ranker that was trained without its family.
"""

import json
import tempfile
import time
import warnings
import zlib
from collections import Counter
from pathlib import Path

import folds
import numpy as np
import pandas as pd
from peers import encode_features
from sklearn.ensemble import RandomForestClassifier

import covey
from covey.geometry.agreement import compute_ari_with_true_labels
from covey.knowledge.store import KnowledgeBase, open_knowledge_base
from covey.orchestrator.offline.corpus import encode_class_labels, open_corpus
from covey.tables import infer_schema, read_table

# The embedded graph ranker was trained on the corpus tables that are at least this large.
GRAPH_COLUMNS, GRAPH_ROWS = 40, 500
MAX_TABLES_PER_FAMILY = {"real": 1, "synthetic": 2}


def create_oracle(true_labels, error_rate, times):
    rng = np.random.default_rng(0)

    def answer(first, second):
        times.append(time.process_time())
        if min(true_labels[first], true_labels[second]) < 0:
            return None
        return (true_labels[first] == true_labels[second]) != (rng.random() < error_rate)

    return answer


def evaluate_table(frame, true_labels, knowledge):
    """Yield the setting, the labels, the guided rows and the CPU seconds between questions."""
    model = covey.AutoCluster(knowledge=knowledge, n_jobs=1).fit(frame)
    yield "unguided", model.labels_, [], np.nan
    for name, count, error_rate in [
        ("25 answers", 25, 0),
        ("100 answers", 75, 0),
        ("25 answers, 10% wrong", 25, 0.1),
    ]:
        model.answers_, times = [] if error_rate else model.answers_, []
        model.refine(create_oracle(true_labels, error_rate, times), count)
        rows = [row for answer in model.answers_ for row in answer[:2]]
        yield name, model.labels_, rows, np.diff(times).max(initial=0)
    X = encode_features(infer_schema(frame).extract_features(frame))
    order = np.random.default_rng(0).permutation(np.flatnonzero(true_labels >= 0))
    for count in (20, 50):
        rows = order[: min(count, len(order) // 2)]
        model.fit(frame, known_labels=dict(zip(rows, true_labels[rows], strict=True)))
        yield f"{count} labels", model.labels_, rows, np.nan
        forest = RandomForestClassifier(random_state=0).fit(X[rows], true_labels[rows])
        yield f"{count} labels, random forest", forest.predict(X), rows, np.nan


def evaluate_entry(entry, max_rows, knowledge):
    frame = read_table(entry.source).frame
    frame = frame.sample(min(max_rows, len(frame)), random_state=0)
    true_labels, frame = encode_class_labels(frame["class"]), frame.drop(columns="class")
    if frame.select_dtypes("number").shape[1] >= GRAPH_COLUMNS and len(frame) >= GRAPH_ROWS:
        return
    for setting, labels, rows, seconds in evaluate_table(frame, true_labels, knowledge):
        other_labels = np.where(np.isin(np.arange(len(frame)), rows), -1, true_labels)
        record = {"table": entry.name, "kind": entry.kind, "family": entry.family}
        record["all rows"] = compute_ari_with_true_labels([labels], true_labels)[0]
        if np.sum(other_labels >= 0) >= 10:
            record["other rows"] = compute_ari_with_true_labels([labels], other_labels)[0]
        yield record | {"setting": setting, "rows": len(frame), "seconds": seconds}


def train_fold_rankers(args, directory):
    """Write one knowledge base per fold, and folds.json, which has the fold of each family."""
    from covey.orchestrator.offline.ranker.training import PretrainedRanker

    entries, pools = folds.load_entries_and_pools(args)
    family_folds, pretrained = folds.assign_family_folds(entries), PretrainedRanker(pools, seed=0)
    for fold in range(folds.FOLD_COUNT):
        knowledge = KnowledgeBase(directory / f"fold{fold}")
        training_pools = folds.select_training_pools(pools, family_folds, fold)
        knowledge.save_artifact("ranker", pretrained.fine_tune(training_pools))
        knowledge.save_artifact("verdict", open_knowledge_base().get("verdict"))
    (directory / "folds.json").write_text(json.dumps(family_folds))


def main():
    parser = folds.create_parser(__doc__)
    parser.add_argument("--rankers", type=Path, help="a directory that keeps the folds' rankers")
    parser.add_argument("--half", type=int, default=1, choices=(0, 1))
    parser.add_argument("--rows", type=int, default=700)
    parser.add_argument("--output", help="a CSV file for the results of each table")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    directory = args.rankers or Path(tempfile.mkdtemp())
    if not (directory / "folds.json").exists():
        train_fold_rankers(args, directory)
    family_folds = json.loads((directory / "folds.json").read_text())
    records, table_counts = [], Counter()
    for entry in open_corpus(args.corpus):
        if entry.is_classification_task or zlib.crc32(entry.family.encode()) % 2 != args.half:
            continue
        table_counts[entry.family] += 1
        if table_counts[entry.family] <= MAX_TABLES_PER_FAMILY[entry.kind]:
            knowledge = directory / f"fold{family_folds[entry.family]}"
            records += evaluate_entry(entry, args.rows, knowledge)
            if args.output:
                pd.DataFrame(records).to_csv(args.output, index=False)
    results = pd.DataFrame(records)
    columns = ("all rows", "other rows")
    means = {name: folds.average_over_families(results, "setting", name) for name in columns}
    print(pd.concat(means, axis=1).round(3).to_string(), end="\n\n")
    print(results.groupby("kind")[["table", "family"]].nunique(), end="\n\n")
    print(f"Longest CPU time between two questions: {results['seconds'].max():.3f} s")


if __name__ == "__main__":
    main()
