"""Agreement of exported SQL with predict, and false alarms of the drift check, on a corpus.

Each table is fitted on a random 70% of its rows. The drift check gets the other 30%, and the query
those and fitted ones up to MAX_QUERIED_ROWS.

Usage: python benchmarks/deployment.py CORPUS [--step N] [--postgres]
"""

import argparse
import json
import runpy
import warnings
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

import covey

MAX_QUERIED_ROWS = 600
ENGINES = runpy.run_path(str(Path(__file__).parents[1] / "tests/deployment/sql_engines.py"))


def measure_table(path, engines):
    table = pd.read_parquet(path).drop(columns="class").sample(frac=1, random_state=0)
    fitted, unseen = table[: int(0.7 * len(table))], table[int(0.7 * len(table)) :]
    model = covey.AutoCluster(preset="fast").fit(fitted)
    queried = table[-MAX_QUERIED_ROWS:]
    labels, rule_set = model.predict(queried), model._get_saved_model().rule_set
    result = {"table": path.stem, "columns": table.shape[1], "k": model.n_clusters_}
    result |= {"false_alarm": model.check_drift(unseen).has_drift, "rules": rule_set.agreement}
    result["rule_count"] = len(rule_set.rules)
    rule_labels = engines["sqlite"](fitted, model.to_sql("sqlite", rules=True))["cluster"]
    result["rules_in_sql"] = np.mean(rule_labels == model.labels_)
    for dialect, run_query in engines.items():
        result[dialect] = np.mean(run_query(queried, model.to_sql(dialect))["cluster"] == labels)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--start", type=int, default=0, help="the index of the first table")
    parser.add_argument("--step", type=int, default=1, help="measure every Nth table")
    parser.add_argument("--postgres", action="store_true", help="also start PostgreSQL")
    arguments, results = parser.parse_args(), []
    warnings.simplefilter("ignore")
    with ExitStack() as stack:
        engines = {name: ENGINES[f"run_{name}"] for name in ("sqlite", "duckdb")}
        if arguments.postgres:
            engines["postgres"] = stack.enter_context(ENGINES["start_postgres"]())
        for path in sorted(arguments.corpus.glob("*/*.parquet"))[arguments.start :: arguments.step]:
            results.append(measure_table(path, engines))
            print(json.dumps(results[-1]), flush=True)
    print(pd.DataFrame(results).astype({"false_alarm": float}).describe().T.to_string())


if __name__ == "__main__":
    main()
