"""Compare the discovered repurchase frame with a hand-made recency, frequency and spend model.

Usage: python benchmarks/repurchase.py LOG... [--time-limit SECONDS]

Each log has the columns customer_id, timestamp and amount. Its last complete window is held out:
every model is trained on the events before it, and scored by its AUC on that window.
With --time-limit 0, AutoGluon is skipped.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import covey


def compute_rfm(log, cutoff):
    """Return the log recency, frequency and spend of each customer before ``cutoff``."""
    grouped = log[log["timestamp"] < cutoff].groupby("customer_id")
    features = {
        "recency": (cutoff - grouped["timestamp"].max()) / pd.Timedelta(days=1),
        "frequency": grouped.size(),
        "spend": grouped["amount"].sum().clip(0),
    }
    return np.log1p(pd.DataFrame(features))


def create_models():
    return {
        "logistic": make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=500)),
        "boosted": HistGradientBoostingClassifier(max_depth=3, learning_rate=0.05, random_state=0),
    }


def evaluate_log(path, time_limit):
    log = pd.read_parquet(path)
    frames = covey.discover_tasks(log, clustering=False).frames
    rank, frame = next(
        (rank, frame)
        for rank, frame in enumerate(frames, 1)
        if frame.history and frame.aggregation == "any" and not frame.filter
    )
    examples = frame.apply(log)
    cutoffs = examples["timestamp"].drop_duplicates().tolist()
    is_test, target = examples["timestamp"] == cutoffs[-1], examples["target"]
    numbers = examples.drop(columns=["customer_id", "target"]).select_dtypes("number").fillna(0)
    # Both tables are ordered by cutoff and then by customer.
    rfm = pd.concat([compute_rfm(log, cutoff) for cutoff in cutoffs])
    assert rfm.index.tolist() == examples["customer_id"].tolist()
    result = {"log": path.stem, "rank": rank, "window": frame.time.window, "check": frame.check.auc}
    feature_sets = {"hand-made": rfm.to_numpy(), "frame": np.arcsinh(numbers.to_numpy())}
    for feature_name, X in feature_sets.items():
        for model_name, model in create_models().items():
            scores = model.fit(X[~is_test], target[~is_test]).predict_proba(X[is_test])[:, 1]
            result[f"{feature_name}, {model_name}"] = roc_auc_score(target[is_test], scores)
    if time_limit:
        past = log[log["timestamp"] < cutoffs[-1]]
        # One event at the cutoff completes the last training window, and is then withheld.
        training_log = pd.concat([past, past.iloc[-1:].assign(timestamp=cutoffs[-1])])
        forecast = frame.fit(training_log, time_limit=time_limit).predict_table(past)
        result["fit and predict"] = roc_auc_score(target[is_test], forecast["probability"])
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path)
    parser.add_argument("--time-limit", type=float, default=60)
    arguments = parser.parse_args()
    results = [evaluate_log(path, arguments.time_limit) for path in arguments.logs]
    print(pd.DataFrame(results).round(3).set_index("log").T.to_string())


if __name__ == "__main__":
    main()
