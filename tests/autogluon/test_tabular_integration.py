import io
import pickle

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("autogluon.tabular")
from autogluon.features.generators import AutoMLPipelineFeatureGenerator
from autogluon.tabular import TabularPredictor

from covey.autogluon import ClusterFeatureGenerator, ClusterModel, with_numpy_dtypes

FAST_OPTIONS = {"k": 3, "algorithms": "kmeans", "preset": "fast"}


def test_cluster_model_fits_scores_and_reloads_without_labels(blob_table):
    X = blob_table.drop(columns="kind")
    model = ClusterModel(path="standalone", name="covey", hyperparameters=FAST_OPTIONS).fit(X=X)
    assert model.score(X, blob_table["kind"]) > 0.95
    assert model.score(X) > 0.5
    loaded_model = ClusterModel.load(model.save())
    np.testing.assert_array_equal(loaded_model.predict_proba(X).argmax(axis=1), model.predict(X))


@pytest.mark.parametrize("problem_type", ["multiclass", "binary", "regression"])
def test_cluster_model_predicts_inside_tabular_predictor(blob_table, problem_type):
    target_maps = {
        "binary": {"a": "no", "b": "yes", "c": "no"},
        "regression": {"a": 1.0, "b": 5, "c": 9},
    }
    data = with_numpy_dtypes(blob_table).assign(
        kind=blob_table["kind"].map(target_maps.get(problem_type, str))
    )
    predictor = TabularPredictor("kind", problem_type=problem_type, verbosity=0).fit(
        data[:140], hyperparameters={ClusterModel: FAST_OPTIONS}, fit_weighted_ensemble=False
    )
    assert predictor.model_best == "Cluster"
    scores = TabularPredictor.load(predictor.path).evaluate(data[140:])
    assert scores["r2" if problem_type == "regression" else "accuracy"] > 0.95


def test_cluster_model_handles_dropped_and_expanded_columns(blob_table):
    rng = np.random.default_rng(0)
    words = ["red", "green", "late", "parcel", "refund", "quick", "thanks", "broken"]
    data = with_numpy_dtypes(blob_table).assign(
        constant=1,
        note=[" ".join(rng.choice(words, 8)) for _ in range(len(blob_table))],
        joined=pd.Timestamp("2020") + pd.to_timedelta(rng.integers(900, size=180), "D"),
    )
    options = FAST_OPTIONS | {"ignore": ["constant", "note"], "roles": {"joined": "date"}}
    predictor = TabularPredictor("kind", verbosity=0).fit(
        data, hyperparameters={"COVEY": options}, fit_weighted_ensemble=False
    )
    schema = predictor._trainer.load_model("Cluster").model.schema
    assert {column.name for column in schema.feature_columns} == {"spend", "visits", "joined"}
    assert predictor.evaluate(data)["accuracy"] > 0.95


def test_feature_generator_transforms_rows_independently(blob_table):
    X = blob_table.drop(columns="kind")
    generator = ClusterFeatureGenerator(**FAST_OPTIONS, verbosity=0)
    training_features = generator.fit_transform(X[:140])
    assert list(training_features) == ["cluster", *(f"cluster_membership_{n}" for n in range(3))]
    pd.testing.assert_frame_equal(generator.transform(X)[:140], training_features)
    pd.testing.assert_frame_equal(generator.transform(X[150:151]), generator.transform(X)[150:151])


def test_feature_generator_clusters_nullable_columns_inside_predictor(blob_table):
    data = blob_table.assign(cluster=np.arange(len(blob_table)) % 5)
    generator = ClusterFeatureGenerator(**FAST_OPTIONS)
    predictor = TabularPredictor("kind", verbosity=0).fit(
        data[:140],
        feature_generator=AutoMLPipelineFeatureGenerator(custom_feature_generators=[generator]),
        hyperparameters={"KNN": {}},
        fit_weighted_ensemble=False,
    )
    features = predictor.transform_features(data[140:])
    assert {"cluster", "cluster_2", "cluster_2_membership_0"} <= set(features)
    assert features.groupby("cluster_2", observed=True).size().sum() == 40
    assert data["kind"][140:].groupby(features["cluster_2"], observed=True).nunique().max() == 1


def test_with_numpy_dtypes_keeps_columns_in_autogluon_pipeline():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 3, 7], "Int64"),
            "flag": pd.array([True, None, False, True], "boolean"),
            "size": pd.array([4, 2, 3, 9], "int64[pyarrow]"),
            "word": pd.array(["a", "a", "b", "b"], "string[pyarrow]"),
            "day": pd.array(pd.date_range("2024-01-01", periods=4).date, "date32[pyarrow]"),
        }
    )
    transformed = AutoMLPipelineFeatureGenerator(verbosity=0).fit_transform(
        with_numpy_dtypes(frame)
    )
    assert set(frame) <= set(transformed)
    assert frame["count"].dtype == "Int64"


def unpickle_with_covey_modules(data):
    """Return the unpickled object, and the covey modules that the pickle ``data`` references."""
    module_names = set()

    class RecordingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            module_names.add(module)
            return super().find_class(module, name)

    restored = RecordingUnpickler(io.BytesIO(data)).load()
    return restored, {name for name in module_names if name.partition(".")[0] == "covey"}


def test_cluster_model_pickle_references_no_internal_module(blob_table):
    X = blob_table.drop(columns="kind")
    model = ClusterModel(path="standalone", name="covey", hyperparameters=FAST_OPTIONS).fit(X=X)
    restored, module_names = unpickle_with_covey_modules(pickle.dumps(model))
    assert module_names == {"covey.autogluon.model"}
    np.testing.assert_array_equal(restored.predict_proba(X), model.predict_proba(X))


def test_feature_generator_pickle_references_no_internal_module(blob_table):
    X = blob_table.drop(columns="kind")
    generator = ClusterFeatureGenerator(**FAST_OPTIONS, verbosity=0)
    expected = generator.fit_transform(X)
    restored, module_names = unpickle_with_covey_modules(pickle.dumps(generator))
    assert module_names == {"covey.autogluon.generator"}
    pd.testing.assert_frame_equal(restored.transform(X), expected, check_exact=True)


def test_unfitted_components_remain_unfitted_after_pickling():
    for component in (ClusterModel(path="standalone", name="covey"), ClusterFeatureGenerator()):
        assert not pickle.loads(pickle.dumps(component)).is_fit()
