"""The overhead of the AutoGluon classes relative to ``AutoCluster``."""

from functools import partial

import pandas as pd
from sklearn.datasets import make_blobs

import covey
from covey.autogluon import ClusterFeatureGenerator, ClusterModel, ClusterPredictor

from .harness import Case


def _prepare_adapter(run_adapter, directory):
    points, _ = make_blobs(20_000, 12, centers=5, random_state=11)
    frame = pd.DataFrame(points).add_prefix("x")
    workload = partial(run_adapter, frame, directory)
    return workload, lambda: covey.AutoCluster().fit(frame).predict(frame)


def _run_predictor(frame, directory):
    return ClusterPredictor(path=directory, verbosity=0).fit(frame).predict(frame)


def _run_model(frame, directory):
    return ClusterModel(path=str(directory), name="covey").fit(X=frame, num_cpus=1).predict(frame)


def _run_generator(frame, directory):
    return ClusterFeatureGenerator(verbosity=0).fit_transform(frame)


_BASELINE_NAME = "AutoCluster fit, predict"
CASES = [
    Case(f"{name}, 20,000 × 12", _BASELINE_NAME, partial(_prepare_adapter, function), warm_up=True)
    for name, function in {
        "ClusterPredictor": _run_predictor,
        "ClusterModel": _run_model,
        "ClusterFeatureGenerator": _run_generator,
    }.items()
]
