"""Tests of ``covey.score`` and ``covey.score_many``."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import calinski_harabasz_score

import covey
from covey.errors import CoveyWarning, PluginWarning
from covey.plugins import CVI

X, LABELS = make_blobs(90, 3, random_state=0)


def test_score_many_matches_score_and_keeps_names():
    labelings = {"true": LABELS, "halves": np.arange(90) // 45}
    for container in (labelings, pd.DataFrame(labelings)):
        table = covey.score_many(pd.DataFrame(X), container)
        assert table.loc["halves"].to_dict() == pytest.approx(covey.score(X, labelings["halves"]))
    assert covey.score_many(X, np.array([LABELS] * 3), ["tau", "dunn"]).shape == (3, 2)
    assert list(covey.score_many(X, [], "tau").columns) == ["tau"]


def test_score_keeps_noise_by_default_and_excludes_missing_labels():
    noisy_labels, expected = np.where(np.arange(90) < 9, -1, LABELS), covey.score(X[9:], LABELS[9:])
    assert covey.score(X, noisy_labels) == covey.score(X, noisy_labels + 1) != expected
    assert covey.score(X, noisy_labels, noise="drop") == expected
    assert covey.score(X, np.where(noisy_labels < 0, np.nan, noisy_labels)) == expected
    assert np.isnan(covey.score(X, [-1] * 90, "dunn", noise="drop")["dunn"])


def test_score_samples_large_table_only_for_pairwise_indices(monkeypatch, register_components):
    monkeypatch.setattr("covey.orchestrator.online.scoring.MAX_PAIRWISE_ROWS", 300)
    register_components(cvis=[CVI("row_count", lambda p: len(p.workspace.distances) + p.k / 10)])
    points, labels = make_blobs(3000, 3, random_state=1)
    labels[:2] = 7
    index_names = ["calinski_harabasz", "gamma", "row_count"]
    with pytest.warns(CoveyWarning, match=r"of the 3,000 rows: gamma, row_count\.$"):
        table = covey.score_many(points, [labels], index_names)
        reversed_scores = covey.score(points[::-1], labels[::-1], index_names)
    assert table.attrs["sampled"] == ["gamma", "row_count"]
    assert table.loc[0, "calinski_harabasz"] == pytest.approx(
        calinski_harabasz_score(points, labels)
    )
    assert table.loc[0, "row_count"] == 300.4
    assert reversed_scores == pytest.approx(table.loc[0].to_dict())
    with pytest.raises(covey.InputError, match="identifiers"):
        covey.score(points, np.arange(3000))


def test_score_returns_nan_only_for_failing_index(register_components):
    register_components(cvis=[CVI("broken", lambda p: 1 / 0)])
    with pytest.warns(PluginWarning, match="broken"):
        values = covey.score(X, LABELS)
    assert np.isnan(values["broken"]) and values["silhouette"] > 0


@pytest.mark.parametrize(
    ("points", "labels", "options", "message"),
    [
        (X, LABELS[1:], {}, "89 labels for 90 rows"),
        (X, "cluster", {}, "flat sequence"),
        (X, [LABELS, LABELS], {}, "flat sequence"),
        (X, [[1], [1, 2]], {}, "flat sequence"),
        (X[:1], [0], {}, "two rows"),
        (np.where(X > 2, np.nan, X), LABELS, {}, "missing"),
        (pd.DataFrame({"town": ["a", "b"] * 45}), LABELS, {}, "'town'"),
        (X, LABELS, {"indices": ["silouette"]}, "choose from silhouette"),
        (X, LABELS, {"noise": "ignore"}, "'drop'"),
    ],
)
def test_score_rejects_invalid_input(points, labels, options, message):
    with pytest.raises(covey.InputError, match=message):
        covey.score(points, labels, **options)
