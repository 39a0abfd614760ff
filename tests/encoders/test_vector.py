import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from covey import AutoCluster, InputError

pytestmark = pytest.mark.filterwarnings("ignore::covey.errors.CoveyWarning")

LABELS = np.arange(120) % 3
RNG = np.random.default_rng(0)
VECTORS = RNG.normal(size=(3, 64))[LABELS] + RNG.normal(0, 0.4, (120, 64))


def write_table(form, directory):
    if form == "columns":
        return pd.DataFrame(VECTORS).add_prefix("e")
    if form == "json":
        table = pd.DataFrame({"embedding": [json.dumps(row) for row in VECTORS.tolist()]})
        table.to_csv(directory / "table.csv", index=False)
        return directory / "table.csv"
    table = pd.DataFrame({"embedding": [*VECTORS[:-1], None]})
    table.to_parquet(directory / "table.parquet")
    return table if form == "lists" else directory / "table.parquet"


@pytest.mark.parametrize("form", ["columns", "json", "lists", "parquet"])
def test_vectors_are_one_variable_in_any_form(form, tmp_path):
    table = write_table(form, tmp_path)
    model = AutoCluster(preset="fast").fit(table)
    assert set(model.roles_.values()) == {"vector"}
    assert adjusted_rand_score(LABELS[:-1], model.labels_[:-1]) == 1
    assert all("component" in segment["name"] for segment in model.summary()["segments"])
    model.report(tmp_path / "page.html")
    model.save(tmp_path / "model.covey")
    assert (AutoCluster.load(tmp_path / "model.covey").predict(table) == model.labels_).all()


def test_described_text_names_clusters_of_vectors():
    titles = [
        f"{['red apple', 'blue car', 'old song'][label]} item {i}" for i, label in enumerate(LABELS)
    ]
    table = pd.DataFrame(VECTORS).add_prefix("e").assign(title=titles)
    model = AutoCluster(preset="fast", describe="title").fit(table)
    names = {segment["name"] for segment in model.summary()["segments"]}
    assert names == {"title: apple, red", "title: blue, car", "title: old, song"}


def test_predict_rejects_vectors_of_another_length():
    model = AutoCluster(preset="fast").fit(pd.DataFrame({"embedding": list(VECTORS)}))
    with pytest.raises(InputError, match="lists of 64 numbers"):
        model.predict(pd.DataFrame({"embedding": list(VECTORS[:, :10])}))


def test_sparse_matrix_is_clustered_without_densifying(tmp_path):
    rng = np.random.default_rng(0)
    columns = (LABELS[:, None] * 20 + rng.integers(0, 20, (120, 12))) * 16_000
    entries = (np.ones(columns.size), (np.repeat(np.arange(120), 12), columns.ravel()))
    matrix = sparse.coo_matrix(entries, shape=(120, 1_000_000))
    model = AutoCluster(preset="fast").fit(matrix)
    assert adjusted_rand_score(LABELS, model.labels_) == 1
    model.save(tmp_path / "model.covey")
    loaded = AutoCluster.load(tmp_path / "model.covey")
    assert (loaded.predict(matrix.tocsc()[::-5]) == model.labels_[::-5]).all()
    with pytest.raises(InputError, match="1000000 columns"):
        loaded.predict(matrix.tocsr()[:, :50])
