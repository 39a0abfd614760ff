"""Measure how often the top-ranked target is a labelled target, cross-validated by family.

Usage: python benchmarks/first_task.py CORPUS [--folds 5]

'covey labeller --folds' scores the labeller alone. This script runs the whole discovery pipeline,
including the leak and gain checks and the search for clusters.
"""

import argparse
import json
from pathlib import Path

import pandas as pd

from covey.evaluation.labellers.cross_validation import split_by_family
from covey.labellers import DEFAULT_LABELLER
from covey.labellers.runtime import LoadedLabeller, fit_labeller
from covey.orchestrator.offline.labellers.corpus import read_labelled_tables
from covey.orchestrator.online.context import RunContext
from covey.registry import default_registry
from covey.tables import read_table
from covey.tasks.discovery import run_discovery


def score_tables(corpus_directory, fold_count):
    """Yield the scores of each table, using a labeller that was not trained on its family."""
    lines = (corpus_directory / "labels.jsonl").read_bytes().splitlines()
    records = list(map(json.loads, lines))
    plugin = default_registry().task_labellers[DEFAULT_LABELLER]
    for fold in split_by_family(read_labelled_tables(corpus_directory), fold_count, seed=0):
        labeller = LoadedLabeller(plugin, fit_labeller(plugin, fold.train))
        test_families = {table.family for table in fold.test}
        for record in (record for record in records if record["family"] in test_families):
            table = read_table(corpus_directory / "tables" / f"{record['id']}.csv").frame
            discovery = run_discovery(table, record["context"] or "", labeller, RunContext())
            yield score_ranking(discovery.frames, record["labels"])


def score_ranking(frames, true_labels):
    """Return whether the top 1 and top 3 distinct targets of ``frames`` include a true target."""
    targets = dict.fromkeys(frame.target for frame in frames)
    is_correct = [true_labels.get(target, "").startswith("target") for target in targets]
    return {"first target": any(is_correct[:1]), "any of the first three": any(is_correct[:3])}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--folds", type=int, default=5)
    args = parser.parse_args()
    results = pd.DataFrame(score_tables(args.corpus, args.folds))
    print(f"{len(results)} tables\n{results.mean().round(3).to_string()}")


if __name__ == "__main__":
    main()
