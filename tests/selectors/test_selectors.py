"""Tests of the built-in selectors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import rankdata

from covey.orchestrator.online.recommendation import score_algorithms
from covey.plugins import Known
from covey.plugins.extraction import compute_ranks
from covey.registry import default_registry

SELECTORS = default_registry().selectors


@given(arrays(np.float64, (3, 5), elements=st.sampled_from([-1.0, 0.0, 0.3, 0.31, 1.0])))
def test_compute_ranks_matches_scipy(scores):
    assert np.array_equal(compute_ranks(scores), rankdata(-scores, axis=1))


def test_neighbours_selector_averages_ranks_and_weights_ties_equally():
    ari = np.array([[0.9, 0.5, 0.1], [0.5, 0.9, 0.1], [0.1, 0.5, 0.9], [0.1, 0.9, 0.5]])
    known, query = Known(np.array([[0.0], [1.0], [-1.0], [9.0]]), ari), np.array([[0.0]])
    mean_ranks = {
        k: -score_algorithms(SELECTORS["neighbours"], k, known, query, 0)[0]
        for k in ("1", "2", "9")
    }
    assert mean_ranks["1"] == pytest.approx([1, 2, 3])
    assert mean_ranks["2"] == pytest.approx([1.75, 1.75, 2.5])
    assert mean_ranks["9"] == pytest.approx([2.25, 1.5, 2.25])


@pytest.mark.parametrize("name", SELECTORS)
def test_selector_learns_separable_classes(name):
    classes = np.arange(60) % 2
    values = classes[:, None] + np.random.default_rng(0).normal(0, 0.05, (60, 2))
    known, queries = Known(values, np.eye(3)[2 * classes]), np.array([[0.0, 0.0], [1.0, 1.0]])
    assert score_algorithms(SELECTORS[name], "", known, queries, 0).argmax(axis=1).tolist() == [
        0,
        2,
    ]
    single_table = Known(values[1:2], known.ari[1:2])
    assert score_algorithms(SELECTORS[name], "", single_table, queries, 0).argmax(
        axis=1
    ).tolist() == [
        2,
        2,
    ]
