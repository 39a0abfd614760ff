import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import covey


def test_merge_relabels_only_merged_clusters(model, customers):
    before = model.labels_
    model.rename({3: "Top"}).merge([3, 1])
    expected = np.where(before == 3, 1, before)
    assert (model.labels_ == expected).all() and (model.predict(customers) == expected).all()
    assert model.clusters_.tolist() == [0, 1, 2] and model.cluster_names_ == {1: "Top"}
    probabilities = model.predict_proba(customers)
    assert (model.clusters_[probabilities.argmax(axis=1)] == expected).all()
    assert [item["size"] for item in model.summary()["segments"]] == np.bincount(expected).tolist()


def test_split_recovers_merged_clusters_and_moves_no_other_row(model, customers, tmp_path):
    before = model.labels_
    model.merge([1, 2]).split(1)
    assert model.clusters_.tolist() == [0, 1, 3, 4]
    assert adjusted_rand_score(before, model.labels_) > 0.98
    assert (model.labels_ == before)[np.isin(before, [0, 3])].all()
    assert np.isnan(model.stability_).tolist() == [False, True, False, True]
    model.save(tmp_path / "m.covey")
    loaded = covey.AutoCluster.load(tmp_path / "m.covey")
    assert (loaded.predict(customers) == model.labels_).all()
    assert (loaded.clusters_[loaded.predict_proba(customers).argmax(1)] == model.labels_).all()
    page = model.report(tmp_path / "page.html").read_text()
    assert "merged 1 and 2; split 1 to make 4" in page


def test_rename_reaches_outputs_and_follows_keep_numbering(model, customers, tmp_path):
    model.rename({0: "<b>Loyal</b>", 2: "Dormant"})
    assert "&lt;b&gt;Loyal" in model.report(tmp_path / "page.html").read_text()
    assert set(model.profiles().query("cluster == 2")["name"]) == {"Dormant"}
    names = model.assign(customers).groupby("cluster")["cluster_name"].first()
    assert names.tolist() == ["<b>Loyal</b>", "Segment 1", "Dormant", "Segment 3"]
    # The largest cluster becomes the smallest, so that numbering by size would differ.
    later = customers[(model.labels_ != 0) | (np.arange(len(customers)) % 6 == 0)]
    refit = covey.AutoCluster(k=4, preset="fast", describe="responded", keep_numbering=model)
    assert refit.fit(later).cluster_names_ == model.cluster_names_
    assert np.mean(refit.labels_ == model.labels_[later.index]) > 0.98


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("rename", {9: "x"}, "no cluster 9"),
        ("rename", {0: "x", 1: "x"}, "would be named"),
        ("rename", {0: "a\nb"}, "not a cluster name"),
        ("rename", ["x"], "give a dict"),
        ("merge", [1, 1], "two or more"),
        ("merge", [0, 1, 2, 3], "would leave one"),
        ("split", True, "no cluster True"),
    ],
)
def test_invalid_edit_raises_and_leaves_model_unchanged(model, method, argument, message):
    original = model.model_
    with pytest.raises(covey.InputError, match=message):
        getattr(model, method)(argument)
    assert model.model_ is original


def test_split_refuses_identical_rows():
    table = pd.DataFrame({"a": list("xy") * 30, "b": list("uv") * 30})
    with pytest.raises(covey.InputError, match="no two different parts"):
        covey.AutoCluster(k=2, preset="fast").fit(table).split(0)


def test_edit_command_saves_names_for_predict(run_covey, model):
    edits = ["--merge", "1,2", "--merge", "2,3", "--rename", "3==1+1", "--json"]
    summary = json.loads(run_covey("edit", "m.covey", *edits, "-o", "m.covey").stdout)
    assert [(item["cluster"], item["name"]) for item in summary["segments"]][1:] == [(1, "=1+1")]
    assert run_covey("predict", "m.covey", "customers.csv", "-o", "out.csv").exit_code == 0
    output = pd.read_csv("out.csv")
    assert (output["cluster"] == (model.labels_ > 0)).all()
    assert set(output["cluster_name"]) == {"Segment 0", "'=1+1"}


def test_edit_command_splits_with_data_and_writes_page(run_covey, model):
    result = run_covey("edit", "m.covey", "--split", "0", "-o", "new.covey")
    assert result.exit_code == 2 and "--data" in result.stderr and not Path("new.covey").exists()
    edits = ["--split", "0", "--rename", "4=Newcomers", "--data", "customers.csv"]
    assert run_covey("edit", "m.covey", *edits, "--report", "p.html", "-o", "new.covey").stdout
    assert "Newcomers" in Path("p.html").read_text()
    loaded = covey.AutoCluster.load("new.covey")
    assert (loaded.predict("customers.csv") == model.split(0).labels_).all()
    assert "responded" in set(loaded.profiles().query("cluster == 4")["column"])


def test_profiles_give_shares_of_amount_totals(model, customers, tmp_path):
    expected = customers.groupby(model.labels_)["spend"].sum() / customers["spend"].sum()
    profiles = model.profiles().set_index(["column", "cluster"])["share_of_total"]
    np.testing.assert_allclose(profiles["spend"], expected, atol=1e-4)
    assert profiles["tenure"].isna().all()
    page = model.report(tmp_path / "page.html").read_text()
    assert f"<strong>{expected[3]:.0%}</strong> of spend" in page


def test_profiles_distinguish_response_rate_of_30_from_10_percent(model):
    rates = model.profiles().query("column == 'responded'").set_index("cluster")
    assert rates.loc[1, "lean"] == "high" and rates.loc[1, "strength"] < 0.25
