"""These tests need the installed package, and so run in an environment of their own."""

import covey_libraries
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine, make_moons
from sklearn.metrics import adjusted_rand_score, pairwise_distances

import covey
from covey.plugins import testing

pytestmark = pytest.mark.filterwarnings("error::covey.errors.PluginWarning")
COMPONENT_NAMES = ["kmodes", "gower_kmedoids", "genie", "umap"]


@pytest.mark.parametrize("algorithm", covey_libraries.covey_algorithms(), ids=lambda a: a.name)
def test_algorithm_passes_contract_check(algorithm):
    testing.check_algorithm(algorithm)


def test_view_and_extractor_pass_contract_checks():
    testing.check_view(*covey_libraries.covey_views())
    testing.check_meta_extractor(*covey_libraries.covey_meta_extractors())
    assert np.count_nonzero(covey.meta_features(load_wine().data, extractor="pymfe")) > 8


@pytest.mark.parametrize("name", ["kmodes", "gower_kmedoids"])
def test_mixed_column_algorithm_labels_new_rows_after_loading(name, tmp_path):
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=400)
    table = pd.DataFrame({"spend": rng.normal(4 * classes)})
    for column in "abcde":
        codes = np.where(rng.random(400) < 0.1, rng.integers(3, size=400), classes)
        table[column] = np.array(["low", "mid", "high"])[codes]
    covey.AutoCluster(algorithms=name, k=3).fit(table[:300]).save(tmp_path / "model.covey")
    model = covey.AutoCluster.load(tmp_path / "model.covey")
    assert model.model_.assigner.plugin_rule.name == name
    assert adjusted_rand_score(classes[300:], model.predict(table[300:])) > 0.9


def test_genie_clusters_precomputed_distances():
    points, classes = make_moons(200, noise=0.04, random_state=0)
    model = covey.AutoCluster(algorithms="genie", metric="precomputed", k=2)
    assert adjusted_rand_score(classes, model.fit_predict(pairwise_distances(points))) > 0.95


def test_umap_model_predicts_after_loading(tmp_path):
    wine = load_wine()
    model = covey.AutoCluster(views="umap", k=3, preset="fast").fit(wine.data)
    model.save(tmp_path / "model.covey")
    labels = covey.AutoCluster.load(tmp_path / "model.covey").predict(wine.data)
    assert model.view_ == "umap" and (labels == model.labels_).all()
    assert adjusted_rand_score(wine.target, labels) > 0.7


def test_installed_components_compete_without_changing_the_answer():
    table = load_wine().data
    model = covey.AutoCluster().fit(table)
    assert "umap" in set(model.leaderboard()["view"]) or "genie" in set(
        model.leaderboard()["algorithm"]
    )
    assert (model.labels_ == covey.AutoCluster(exclude=COMPONENT_NAMES).fit(table).labels_).all()
