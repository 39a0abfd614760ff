"""Execution of frames, compared with reference implementations in pandas."""

import operator

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covey import Frame, InputError

THESIS_JSON = """
{"entity": "date", "target": "AGG",
 "filter_by": {"hood": "russian hill"}, "filter_operation": {"hood": "="},
 "column_aggregate_by": "date", "column_aggregate_operation": "mean",
 "row_aggregate_by": ["price", "sqft"], "row_operation": "/", "ml_type": "regression"}
"""
COMPARISONS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}
COMPARISONS |= {"=": operator.eq, "!=": operator.ne}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
REFERENCE_AGGREGATIONS = {
    "first": lambda values: values.iloc[0],
    "last": lambda values: values.iloc[-1],
    "last_minus_first": lambda values: values.iloc[-1] - values.iloc[0],
    **{name: operator.methodcaller(name) for name in ("sum", "count", "mean", "min", "max")},
}

value_strategy = st.one_of(st.integers(-3, 3).map(float), st.just(np.nan))
table_strategy = st.lists(
    st.tuples(st.integers(0, 2), st.integers(0, 1), value_strategy, value_strategy), min_size=6
).map(lambda rows: pd.DataFrame([(0, 0, 1.0, 2.0), *rows], columns=["g", "h", "a", "b"]))
condition_strategy = st.tuples(
    st.sampled_from("ab"), st.sampled_from([*COMPARISONS]), st.integers(-2, 2)
)
filter_strategy = st.recursive(
    condition_strategy.map(list),
    lambda children: (
        st.builds(lambda operand: {"not": operand}, children)
        | st.builds(
            lambda key, *nodes: {key: list(nodes)},
            st.sampled_from(["and", "or"]),
            children,
            children,
        )
    ),
    max_leaves=4,
)


def make_frame(**fields):
    return Frame.from_dict({"ml_type": "regression", **fields})


@pytest.fixture
def rental_table():
    return pd.DataFrame(
        {
            "date": ["2020-10-01", "2020-10-01", "2020-10-01", "2020-09-30", "2020-09-30"],
            "hood": ["russian hill", "russian hill", "marina", "russian hill", "russian hill"],
            "beds": [1, 3, 2, 2, 1],
            "sqft": [500, 1000, 700, 800, 0],
            "price": [2000, 3000, 9000, 2000, 1000],
        }
    )


def test_thesis_example_computes_mean_price_per_square_foot(rental_table):
    frame = Frame.from_json(THESIS_JSON)
    table = frame.apply(rental_table)
    assert table["date"].dt.day.tolist() == [30, 1]
    assert table["target"].tolist() == [2.5, 3.5]
    assert list(table) == ["date", "hood", "beds", "target"]
    assert frame.sentence == (
        "The task is to build a regression model to predict the mean value of price divided by "
        'sqft for each date, among rows where hood is "russian hill".'
    )


def test_apply_parses_formatted_text(rental_table):
    formatted_table = rental_table.assign(
        price=rental_table["price"].map("${:,.2f}".format), hood=rental_table["hood"].str.title()
    )
    assert Frame.from_json(THESIS_JSON).apply(formatted_table)["target"].tolist() == [2.5, 3.5]


def evaluate_reference_filter(node, table):
    if isinstance(node, list):
        return COMPARISONS[node[1]](table[node[0]].astype("Float64"), node[2])
    [(keyword, operands)] = node.items()
    if keyword == "not":
        return ~evaluate_reference_filter(operands, table)
    left, right = (evaluate_reference_filter(operand, table) for operand in operands)
    return left & right if keyword == "and" else left | right


@given(table_strategy, filter_strategy)
def test_filter_matches_pandas(table, node):
    expected = table.index[evaluate_reference_filter(node, table).fillna(False).to_numpy(bool)]
    frame = make_frame(target="g", filter=node)
    assert Frame.from_json(frame.to_json()) == frame
    if len(expected):
        assert frame.apply(table).index.equals(expected)
    else:
        with pytest.raises(InputError, match="keeps no row"):
            frame.apply(table)


@pytest.mark.parametrize("symbol", ARITHMETIC | COMPARISONS)
def test_row_operation_matches_pandas(symbol):
    values = [-2.0, 0.0, 1.0, np.nan]
    table = pd.DataFrame([(a, b, 1) for a in values for b in values], columns=["a", "b", "c"])
    complete_rows = table.dropna()
    for right, operand in (("b", complete_rows["b"]), (1, 1)):
        rows = complete_rows if right == "b" else table.dropna(subset="a")
        expected = (ARITHMETIC | COMPARISONS)[symbol](rows["a"], operand).astype(float)
        actual = make_frame(
            target="AGG", row_aggregate_by=["a", right], row_operation=symbol
        ).apply(table)
        assert actual["target"].to_dict() == expected[np.isfinite(expected)].to_dict()
        assert "a" not in actual


@given(
    table_strategy, st.sampled_from([*REFERENCE_AGGREGATIONS]), st.sampled_from([["g"], ["g", "h"]])
)
def test_aggregation_matches_pandas(table, name, entity):
    rows = table if name == "count" else table.dropna(subset="a")
    expected = rows.groupby(entity)["a"].agg(REFERENCE_AGGREGATIONS[name])
    actual = make_frame(entity=entity, target="a", column_aggregate_operation=name).apply(table)
    actual = actual.set_index(entity)
    assert actual["target"].to_dict() == pytest.approx(expected.to_dict())
    np.testing.assert_allclose(actual["b"], table.groupby(entity)["b"].mean()[actual.index])


@given(table_strategy, st.sampled_from(["any", "all"]))
def test_boolean_aggregation_matches_pandas(table, name):
    rows = table.dropna(subset="a")
    frame = make_frame(
        entity="g",
        target="AGG",
        row_aggregate_by=["a", 0],
        row_operation=">",
        column_aggregate_operation=name,
        ml_type="classification",
    )
    expected = (rows["a"] > 0).groupby(rows["g"]).agg(name)
    assert frame.apply(table).set_index("g")["target"].to_dict() == expected.to_dict()


def test_apply_counts_rows_and_averages_boolean_text():
    table = pd.DataFrame({"who": list("aabbc"), "late": ["Yes", "No", "No", "No", "Yes"]})
    count_frame = make_frame(entity="who", target="AGG", column_aggregate_operation="count")
    rate_frame = make_frame(entity="who", target="late", column_aggregate_operation="mean")
    assert count_frame.apply(table)["target"].tolist() == [2, 2, 1]
    assert rate_frame.apply(table)["target"].tolist() == [0.5, 0, 1]


def test_apply_renames_existing_target_column_and_preserves_input():
    table = pd.DataFrame({"target": [1, 2], 0: [3, 4]}, index=["x", "x"])
    original_table = table.copy()
    actual = make_frame(target=0).apply(table)
    assert actual.to_dict("list") == {"target_2": [1, 2], "target": [3, 4]}
    assert actual.index.tolist() == ["x", "x"]
    pd.testing.assert_frame_equal(table, original_table)


def test_apply_filters_and_subtracts_dates(rental_table):
    filter_frame = make_frame(target="price", filter=["date", ">=", "2020-10-01"])
    duration_frame = make_frame(target="AGG", row_aggregate_by=["let", "date"], row_operation="-")
    assert filter_frame.apply(rental_table).index.tolist() == [0, 1, 2]
    assert duration_frame.apply(rental_table.assign(let="2020-10-11"))["target"].tolist() == [
        10,
        10,
        10,
        11,
        11,
    ]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"target": "prise"}, "'target' names the column 'prise'.*write 'price'"),
        ({"target": "AGG"}, "'target' is AGG, but nothing computes it"),
        ({"entity": "day"}, "'entity' names the column"),
        ({"filter": ["hood", "<", "m"]}, "'filter_by' applies '<'"),
        ({"filter": ["beds", "=", "two"]}, "'filter_by' gives 'two'"),
        ({"filter": ["date", ">", "soon"]}, "'filter_by' gives 'soon'"),
        ({"target": "hood"}, "'ml_type' is regression"),
        ({"entity": "date", "column_aggregate_operation": "any"}, "'column_aggregate_operation'"),
        ({"target": "AGG", "row_aggregate_by": ["hood", 2], "row_operation": "*"}, "'row_aggr"),
        ({"split_by": {"time": "when"}}, "'split_by' names the column"),
    ],
)
def test_apply_error_names_field_incompatible_with_table(rental_table, fields, message):
    with pytest.raises(InputError, match=message):
        make_frame(**{"target": "price", **fields}).apply(rental_table)


def test_apply_never_evaluates_strings_as_code():
    code = "__import__('os').getcwd()"
    table = pd.DataFrame({code: [code, "other", code], "a + b": [1, 2, 3]})
    frame = make_frame(target="a + b", filter_by={code: code}, filter_operation={code: "="})
    assert frame.apply(table)["target"].tolist() == [1, 3]
