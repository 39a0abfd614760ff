from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from covey import AutoCluster
from covey.orchestrator.online.fit_result import Alternative
from covey.ranking.verdict import Verdict
from covey.report.messages import format_headline

HTML_COLUMN_NAME = "<script>alert(1)</script><img src=x>" + "w" * 70


@pytest.fixture(scope="module")
def customer_table():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [100, 70, 40])
    days = pd.to_timedelta(rng.normal(700 * (labels == 2), 50).round(), "D")
    return pd.DataFrame(
        {
            "email": [f"secret{row}@example.com" for row in range(210)],
            "spend": [f"${value:,.2f}" for value in rng.normal(1000 + 2000 * labels, 150)],
            HTML_COLUMN_NAME: np.array(["plain", "</style><video>", "plain"])[labels],
            "visits": rng.normal(10 + 20 * (labels == 1), 2).round(),
            "joined": pd.Timestamp("2020-01-01") + days,
            "churned": (rng.random(210) < 0.1 + 0.4 * (labels == 2)).astype(int),
        }
    )


@pytest.fixture(scope="module")
def fitted_model(customer_table):
    return AutoCluster(describe="churned", k=3).fit(customer_table)


def test_profiles_use_original_units(fitted_model, customer_table):
    profiles = fitted_model.profiles().set_index(["column", "cluster"]).sort_index()
    spend = customer_table["spend"].str.replace("[$,]", "", regex=True).astype(float)
    expected_medians = spend.groupby(fitted_model.labels_).median()
    np.testing.assert_allclose(profiles.loc["spend", "median"], expected_medians, rtol=0.005)
    assert not spend.isin(profiles.loc["spend", ["p10", "median", "p90"]].stack()).any()
    assert profiles.loc["spend", "lean"].tolist() == ["low", "mid", "high"]
    elsewhere = profiles.loc[("spend", 0), "median_elsewhere"]
    assert spend[100:].quantile(0.47) < elsewhere < spend[100:].quantile(0.53)
    assert profiles.loc[("spend", 0), "elsewhere"] == f"${elsewhere:,.0f}"
    assert profiles.loc[("joined", 2), "typical"].endswith(" 2021")
    churn_rates = customer_table["churned"].groupby(fitted_model.labels_).mean()
    np.testing.assert_allclose(profiles.loc["churned", "level_share"], churn_rates)
    assert profiles.loc["churned", "describe_only"].all()
    assert profiles["name"].nunique() == 3
    assert fitted_model.columns().set_index("column")["importance"].idxmax() == HTML_COLUMN_NAME


def test_summary_remarks_name_dominant_column(fitted_model):
    assert "The column 'spend' alone explains" in " ".join(fitted_model.summary()["remarks"])


def test_report_states_no_structure_for_uniform_data(tmp_path):
    model = AutoCluster(k=4).fit(np.random.default_rng(0).uniform(size=(400, 3)))
    html = model.report(tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<h1>No structure found: 4 convenient cuts</h1>" in html
    assert "covey.AutoCluster(k=4).fit(table)" in html


@pytest.mark.parametrize("viewport_width", [360, 1280])
def test_report_renders_escaped_without_overflow_or_requests(
    fitted_model, chromium, tmp_path, viewport_width
):
    path = fitted_model.report(tmp_path / "page.html")
    metrics = chromium(path, viewport_width)
    assert "secret" not in path.read_text(encoding="utf-8")
    assert metrics["text"].split("\n")[2] == "Clear structure: 3 segments"
    assert HTML_COLUMN_NAME in metrics["text"] and "</style><video>" in metrics["text"]
    assert not {"script", "img", "video"} & set(metrics["tags"])
    assert (metrics["overflow"], metrics["requests"]) == (0, 0)
    assert metrics["drawings"][0] > 300


def test_headline_does_not_call_few_separated_rows_a_cut(fitted_model):
    sizes, verdict = {0: 21_597, 1: 16}, Verdict("none", 0.1)
    model = replace(fitted_model.model_, cluster_sizes=sizes, verdict=verdict)
    assert format_headline(model) == "No structure found: one main group, and 16 rows set apart"


def test_levels_and_stability_reach_every_output(monkeypatch, tmp_path):
    X = np.random.default_rng(0).normal(np.repeat([0, 10, 50, 60], 30)[:, None], 1, (120, 2))
    coarse, result, fine = (
        AutoCluster(k=k, preset="fast").fit(X)._fit_summary.fit_result for k in (2, 4, 6)
    )
    levels = tuple(Alternative(0, r.model.best_entry, r.model.assigner) for r in (coarse, fine))
    stability = {0: 0.9, 1: 0.8, 2: 0.7, 3: 0.6}
    result = replace(result, model=replace(result.model, stability=stability), levels=levels)
    monkeypatch.setattr("covey.api.cluster.fit_with_options", lambda *arguments: result)
    model = AutoCluster().fit(X)
    assert [len(set(labels)) for labels in model.levels_] == [2, 4, 6]
    assert (model.levels_[1] == model.labels_).all()
    assert [level["selected"] for level in model.summary()["levels"]] == [False, True, False]
    assert [item["stability"] for item in model.summary()["segments"]] == [0.9, 0.8, 0.7, 0.6]
    html = model.report(tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Coarser and finer" in html
    assert "stability 70%" in html
    model.save(tmp_path / "model.covey")
    assert AutoCluster.load(tmp_path / "model.covey").stability_.tolist() == [0.9, 0.8, 0.7, 0.6]
