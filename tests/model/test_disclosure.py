"""No saved file or page holds a value that only a few rows have."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from covey import AutoCluster, InputError

pytestmark = pytest.mark.filterwarnings("ignore::covey.errors.CoveyWarning")

VIEWS = ["standard", "raw", "log", "min_max", "ranks", "relevant", "components", "thesis"]
RARE_SALARIES = [214_622, 215_856, 217_090, 218_324]


def generate_staff(rare_count):
    rng = np.random.default_rng(0)
    salaries = rng.normal(np.repeat([50_000, 90_000], 12), 5000)
    columns = {
        "salary": np.r_[salaries, RARE_SALARIES[:rare_count]].round(),
        "age": rng.normal(np.repeat([30, 45, 66], [12, 12, rare_count]), 2).round(),
        "ward": ["north"] * 12 + ["south"] * 12 + ["oncology"] * rare_count,
    }
    return pd.DataFrame(columns)


def read_header(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read("covey.json").decode()


@pytest.mark.parametrize("view_name", VIEWS)
def test_saved_model_holds_no_input_row_or_value(view_name, tmp_path):
    rng, classes = np.random.default_rng(0), np.arange(151)[:, None] % 2
    values = np.exp(rng.normal(size=(151, 4)) * (0.2 + 0.5 * classes)) + classes - [0, 0, 0, 1]
    table = pd.DataFrame(values).add_prefix("x")
    model = AutoCluster(k=2, preset="fast", algorithms="gaussian_mixture", views=view_name).fit(
        table
    )
    assert model.view_ == view_name
    model.save(path := tmp_path / "model.covey")

    loaded = AutoCluster.load(path)
    assigner, prototypes = loaded.model_.assigner, loaded.model_.assigner.prototypes
    points = assigner.view.transform_features(loaded.model_.parse_features(table))
    assert cdist(prototypes.points, (points - prototypes.origin) / prototypes.scale).min() > 1e-5
    assert cdist(assigner.view.state.get("donors", points + 1e3), points).min() > 1e-5
    numbers = []
    json.loads(read_header(path), parse_float=lambda text: numbers.append(float(text)))
    with np.load(path) as bundle:
        numbers += [x for name in bundle if name != "covey.json" for x in bundle[name].ravel()]
    secrets = [*values.ravel(), *np.ptp(values, axis=0)]
    assert not np.isclose(np.c_[numbers], secrets, rtol=1e-10, atol=0).any()
    assert (loaded.predict(table) == model.labels_).all()


@pytest.mark.parametrize("rare_count", [1, 4])
def test_outputs_withhold_values_of_small_cluster(rare_count, tmp_path):
    table = generate_staff(rare_count)
    model = AutoCluster(k=3, preset="fast").fit(table)
    model.save(path := tmp_path / "model.covey")
    text = model.report(tmp_path / "page.html").read_text("utf-8") + read_header(path)
    assert "oncology" not in text
    assert not [x for x in table["salary"] if f"{x:,.0f}" in text or f" {x:.0f}" in text]
    assert (AutoCluster.load(path).predict(table) == model.labels_).all()


@pytest.mark.parametrize("row_count", [3, 4, 6, 9])
def test_tiny_table_obeys_k_without_storing_a_row(row_count):
    X = np.random.default_rng(row_count).normal(size=(row_count, 3))
    model = AutoCluster(k=3, preset="fast").fit(X)
    assert set(model.labels_) == {0, 1, 2}
    assigner, prototypes = model.model_.assigner, model.model_.assigner.prototypes
    points = assigner.view.transform_features(model.model_.parse_features(pd.DataFrame(X)))
    assert cdist(prototypes.points, (points - prototypes.origin) / prototypes.scale).min() > 0.01


def test_save_rejects_clusters_defined_by_rare_levels(tmp_path):
    table = pd.DataFrame({name: ["red", "green", "blue"] * 4 for name in ("left", "right")})
    model = AutoCluster(k=3, preset="fast").fit(table)
    assert (model.predict(table) == model.labels_).all()
    with pytest.raises(InputError, match="fewer than 5 rows"):
        model.save(tmp_path / "model.covey")
