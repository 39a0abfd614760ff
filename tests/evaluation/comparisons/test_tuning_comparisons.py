"""Tests of the comparisons of optimizers and of validity indices."""

import pytest

from covey.evaluation.comparisons import optimizers
from covey.evaluation.comparisons.cross_validation import CrossValidation
from covey.evaluation.comparisons.cvis import compare_cvis


@pytest.fixture(scope="module")
def cv(corpus_results):
    return CrossValidation(corpus_results, fold_count=2)


def test_compare_optimizers_reports_gain_of_warm_starts(cv, monkeypatch):
    monkeypatch.setattr(optimizers, "DEFAULT_EXTRACTOR", "distance")
    comparison = optimizers.compare_optimizers(cv, only=("random", "grid"))
    table = comparison.table.set_index(["optimizer", "warm", "budget"])
    assert len(table) == 2 * 2 * len(optimizers.BUDGETS)
    assert not cv.results.executor.failures
    assert table.loc[("random", False, 10), "gain"] == 0
    assert table.loc[("random", True, 10), "gain"] > 0.1


def test_compare_cvis_ranks_indices_above_random_choice(cv):
    table = compare_cvis(cv).table.set_index("cvi")
    assert set(table.index) == {*cv.context.components.cvis, "constant", "regressor"}
    assert table.loc["dunn", "ari"] > table.loc["constant", "ari"] + 0.2
    assert table.loc["davies_bouldin", "src"] > 0
    assert (table["regret"] >= 0).all()
