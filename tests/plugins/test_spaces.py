"""Tests of search spaces and their grids."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from covey.plugins import Choice, Float, Int
from covey.plugins.spaces import grid, restrict_cluster_counts

CONDITIONAL_SPACE = {
    "n_clusters": Int(2, 6, step=2),
    "linkage": Choice(["ward", "average"]),
    "metric": Choice(["cityblock", "cosine"], when={"linkage": ["average"]}),
    "power": Int(1, 2, when={"metric": ["cosine"]}),
}


def test_grid_omits_inactive_parameters():
    suffixes = [
        {"linkage": "ward"},
        {"linkage": "average", "metric": "cityblock"},
        {"linkage": "average", "metric": "cosine", "power": 1},
        {"linkage": "average", "metric": "cosine", "power": 2},
    ]
    assert grid(CONDITIONAL_SPACE) == [
        {"n_clusters": k} | suffix for k, suffix in product([2, 4, 6], suffixes)
    ]


def test_grid_of_empty_space_has_one_configuration():
    assert grid({}) == grid({}, 5) == [{}]


@given(st.integers(1, 20))
def test_grid_limit_selects_deterministic_subset(limit):
    full_grid, subset = grid(CONDITIONAL_SPACE), grid(CONDITIONAL_SPACE, limit)
    assert (
        subset
        == grid(CONDITIONAL_SPACE, limit)
        == [params for params in full_grid if params in subset]
    )
    assert len(subset) == min(limit, len(full_grid))


def test_grid_limit_avoids_materializing_large_space():
    configurations = grid({f"p{index}": Int(0, 10**9) for index in range(12)}, 20)
    assert len({tuple(params.values()) for params in configurations}) == 20


def test_grid_limit_does_not_alias_with_last_parameter():
    configurations = grid({"k": Int(1, 20), "side": Choice("ab")}, 20)
    assert {params["side"] for params in configurations} == {"a", "b"}


@given(st.floats(1e-9, 1e3), st.floats(1, 1e6), st.booleans(), st.integers(2, 30))
def test_float_values_ascend_from_low_to_high(low, ratio, log, steps):
    values = Float(low, low * ratio, log, steps).values
    assert len(values) == steps and values == sorted(values)
    assert low <= values[0] <= low * 1.00001
    assert low * ratio * 0.99999 <= values[-1] <= low * ratio


@pytest.mark.parametrize(
    "make_dimension",
    [
        lambda: Int(3, 2),
        lambda: Int(1, 2, step=0),
        lambda: Float(1, 0),
        lambda: Float(0, 1, log=True),
        lambda: Choice([]),
    ],
)
def test_empty_dimension_raises_value_error(make_dimension):
    with pytest.raises(ValueError, match="is empty"):
        make_dimension()


def test_restrict_cluster_counts_changes_only_n_clusters():
    assert restrict_cluster_counts(CONDITIONAL_SPACE, range(7, 10)) == CONDITIONAL_SPACE | {
        "n_clusters": Int(7, 9)
    }
    assert restrict_cluster_counts(CONDITIONAL_SPACE, None) == CONDITIONAL_SPACE
    assert restrict_cluster_counts({"eps": Float(0, 1)}, range(7, 10)) == {"eps": Float(0, 1)}
