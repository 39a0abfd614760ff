import datetime as dt
import decimal
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from covey.errors import InputError
from covey.tables import ParseIssues, Schema, infer_schema, to_dataframe
from covey.tables.limits import MAX_CATEGORIES

ROW_COUNT = 200
RNG = np.random.default_rng(0)
NAN = np.nan


def extract_column(fit_values, new_values=None, **options):
    frame = pd.DataFrame({"x": fit_values})
    schema = infer_schema(frame, **options)
    return schema.extract_features(
        frame if new_values is None else pd.DataFrame({"x": new_values})
    ).values[:, 0]


def to_epoch_days(*timestamps):
    return [pd.Timestamp(timestamp).timestamp() / 86_400 for timestamp in timestamps]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1,5", "2", "-3,25"], [1.5, 2, -3.25]),
        (["1.234,5", "1.234", "12,5"], [1234.5, 1234, 12.5]),
        (["$1,200.00", "($3.50)", "-$4", "$1,000"], [1200, -3.5, -4, 1000]),
        (["1\u202f200,5 €", "7 €", "−2 €"], [1200.5, 7, -2]),
        (["1'200.5", "12,34,567", "5-"], [1200.5, 1234567, -5]),
        (["31.5%", " 2 % ", "1e1"], [31.5, 2, 10]),
        (["12 kg", "3.5kg", "<0.5 kg"], [12, 3.5, 0.5]),
        (["$1.5M", "$20k", "$300"], [1.5e6, 2e4, 300]),
        (["1.234", "2.345", "3.001"], [1.234, 2.345, 3.001]),
        (["987", "1.234", "2.500", "1.100", "3.000", "4.321"], [987, 1234, 2500, 1100, 3000, 4321]),
        (["1,234", "2,345"], [1234, 2345]),
        (["13:45", "0:30:00", "1:15 PM"], [13.75, 0.5, 13.25]),
        (["２.５", "1.5", "#DIV/0!", "n/a", "?", "", "None", "inf"], [2.5, 1.5] + [NAN] * 6),
        ([1, "2.5", None, decimal.Decimal("3.5")], [1, 2.5, NAN, 3.5]),
        ([1.5, np.inf, 2.5, -999], [1.5, NAN, 2.5, NAN]),
        ([1, 2, 3, 4, 99, 99, 98, 98], [1, 2, 3, 4] + [NAN] * 4),
        ([-1, 0, 1, -1, 0, 1], [-1, 0, 1, -1, 0, 1]),
        ([99, 199, 249, 999, 999], [99, 199, 249, 999, 999]),
        ([40, 70, 95, 99, 99], [40, 70, 95, 99, 99]),
    ],
)
def test_extract_features_parses_formatted_numbers(values, expected):
    np.testing.assert_allclose(extract_column(values), expected)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["2024-01-31", "2024/2/1", "n/a"], [*to_epoch_days("2024-01-31", "2024-02-01"), NAN]),
        (["31/01/2024", "01/02/2024"], to_epoch_days("2024-01-31", "2024-02-01")),
        (["1/31/24", "1/2/99"], to_epoch_days("2024-01-31", "1999-01-02")),
        (["02/01/2024", "03/01/2024"], to_epoch_days("2024-02-01", "2024-03-01")),
        (
            ["3 März 2024", "Jan 5th, 2024", "07-Feb-24"],
            to_epoch_days("2024-03-03", "2024-01-05", "2024-02-07"),
        ),
        (["Mar 2024", "2024-05"], to_epoch_days("2024-03-01", "2024-05-01")),
        (
            ["2024-01-01T06:00:00-05:30", "1/13/2024 6:00 PM"],
            to_epoch_days("2024-01-01 11:30", "2024-01-13 18:00"),
        ),
        ([20240131, 20231201], to_epoch_days("2024-01-31", "2023-12-01")),
        ([dt.date(1600, 1, 1), dt.date(1970, 1, 3)], [-135140, 2]),
        (
            pd.to_datetime(["1970-01-02 01:00", None, "1970-01-03 01:00"]).tz_localize("CET"),
            [1, NAN, 2],
        ),
    ],
)
def test_extract_features_parses_formatted_dates(values, expected):
    np.testing.assert_allclose(extract_column(values), expected, rtol=0, atol=1e-6)


def test_infer_schema_resolves_ambiguous_formats_from_other_columns():
    frame = pd.DataFrame(
        {
            "ambiguous": ["1,234", "2,345"],
            "unambiguous": ["1,5", "2,5"],
            "start": ["01/02/2024", "03/04/2024"],
            "end": ["01/30/2024", "05/06/2024"],
        }
    )
    schema = infer_schema(frame)
    assert schema.extract_features(frame).values[0, [0, 2]].tolist() == [
        1.234,
        *to_epoch_days("2024-01-02"),
    ]
    assert any("1,234" in note and "'ambiguous'" in note for note in schema.notes)
    assert any("January 2" in note for note in schema.notes)


ROLE_CASES = {
    "n": (RNG.permutation(ROW_COUNT) + 1, "identifier"),
    "subset": (RNG.choice(2 * ROW_COUNT, ROW_COUNT, replace=False), "identifier"),
    "customerID": (RNG.integers(10**6, 10**7, ROW_COUNT), "identifier"),
    "account": (RNG.choice(10**7, ROW_COUNT, replace=False), "identifier"),
    "branch": ([f"{i:04d}" for i in RNG.integers(1, 60, ROW_COUNT)], "identifier"),
    "contact": ([f"u{i % 9}@example.com" for i in range(ROW_COUNT)], "identifier"),
    "last_name": ([f"Name{chr(65 + i % 26)}" for i in range(ROW_COUNT)], "identifier"),
    "salary": (RNG.choice(10**5, ROW_COUNT, replace=False), "number"),
    "body_mass_index": (RNG.integers(18, 40, ROW_COUNT), "number"),
    "number_of_orders": (RNG.integers(0, 90, ROW_COUNT), "number"),
    "age": (["07", *map(str, RNG.integers(10, 90, ROW_COUNT - 1))], "number"),
    "income": (
        ["refused"] * 40 + [f"{v:.1f}" for v in RNG.normal(50, 9, ROW_COUNT - 40)],
        "number",
    ),
    "cluster_size": (RNG.integers(1, 9, ROW_COUNT), "number"),
    "store_id": (RNG.integers(1, 5, ROW_COUNT), "category"),
    "band": (RNG.choice(["18-25", "26-35", "10-12"], ROW_COUNT), "category"),
    "rooms": (RNG.choice(["1", "2", "3", "more"], ROW_COUNT), "category"),
    "weight": (RNG.choice(["5 kg", "5 lb", "7 kg", "7 lb"], ROW_COUNT), "category"),
    "version": (RNG.choice(["1.2.10", "1.3.11"], ROW_COUNT), "category"),
    "ticked": (RNG.choice(["x", ""], ROW_COUNT), "category"),
    "flag": (RNG.random(ROW_COUNT) < 0.5, "category"),
    "signup_date": (RNG.integers(44_000, 45_500, ROW_COUNT), "date"),
    "story": ([f"called about parcel number {i}" for i in range(ROW_COUNT)], "text"),
    "status": (["on", "ON "] * (ROW_COUNT // 2), "constant"),
    "empty": ([None] * ROW_COUNT, "constant"),
    "Segment": (RNG.choice(["a", "b"], ROW_COUNT), "ignored"),
    "cluster_2": (RNG.integers(0, 3, ROW_COUNT), "ignored"),
    "cluster_2_strength": (RNG.random(ROW_COUNT), "ignored"),
    "cluster_outlier_2": (RNG.random(ROW_COUNT) < 0.1, "ignored"),
}
TABLE = pd.DataFrame({name: values for name, (values, _) in ROLE_CASES.items()})


@pytest.mark.parametrize("as_text", [False, True])
def test_infer_schema_assigns_expected_roles(as_text):
    schema = infer_schema(TABLE.fillna("").astype(str) if as_text else TABLE)
    assert schema.roles == {name: role for name, (_, role) in ROLE_CASES.items()}


def test_infer_schema_is_invariant_to_row_and_column_order():
    shuffled_table = TABLE.sample(frac=1, random_state=1).iloc[:, ::-1]
    schema, shuffled_schema = infer_schema(TABLE), infer_schema(shuffled_table)
    assert schema.columns == shuffled_schema.columns[::-1]
    np.testing.assert_array_equal(
        schema.extract_features(TABLE).values[shuffled_table.index],
        shuffled_schema.extract_features(shuffled_table).values[:, ::-1],
    )


def test_infer_schema_is_independent_of_thread_count():
    long_table = pd.concat([TABLE[["age", "income", "band", "branch"]]] * 100)
    assert infer_schema(long_table, n_jobs=3) == infer_schema(long_table)


def test_infer_schema_applies_role_overrides():
    schema = infer_schema(TABLE, roles={"n": "number", "age": "category"}, ignore=["salary"])
    assert [schema[name].role for name in ("n", "age", "salary")] == [
        "number",
        "category",
        "ignored",
    ]
    assert schema.parse(TABLE, ["salary"])["salary"].tolist() == TABLE["salary"].tolist()
    assert extract_column([1.5, 2.5, -999], roles={"x": "number"})[-1] == -999


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"ignore": ["salery"]}, "whether it is 'salary'"),
        ({"roles": {"age": "integer"}}, "not a role"),
        ({"roles": {"story": "number"}}, "No value of 'story'"),
    ],
)
def test_infer_schema_rejects_invalid_overrides(options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        infer_schema(TABLE, **options)


def test_infer_schema_rejects_category_above_level_limit():
    with pytest.raises(InputError, match="distinct values"):
        extract_column(np.arange(MAX_CATEGORIES + 1), roles={"x": "category"})


def test_category_levels_ignore_case_and_whitespace():
    frame = pd.DataFrame(
        {"x": ["Web", "web ", "Web", "none", "N/A", "none"], "y": ["EU", "NA"] * 3}
    )
    schema = infer_schema(frame)
    assert (schema["x"].levels, schema["y"].levels) == (("none", "Web"), ("EU", "NA"))


@pytest.mark.parametrize(
    ("fit_values", "new_values", "expected"),
    [
        (["1,5", "2,5"], ["1.75", "2"], [1.75, 2]),
        (["1,5", "2,5"], ["1.250"], [1.25]),
        ([900.0, 2000.0], ["1.250"], [1250]),
        (["$1,200.00", "$15.00"], [300.5], [300.5]),
        (["31%", "45%"], [0.4], [40]),
        (["900", "1.5k"], ["2k"], [2000]),
        (["5 kg", "7 kg"], ["11 lb"], [NAN]),
        (["5 €", "7 €"], ["EUR 6"], [6]),
        (["31%", "45%"], [40], [40]),
        ([0.31, 0.45], ["40%"], [0.4]),
        ([1.5, 2.5, -999], [-999, 2], [NAN, 2]),
        (["01/31/2024", "02/01/2024"], ["03/04/2024"], to_epoch_days("2024-03-04")),
        (
            ["01/31/2024", "02/01/2024"],
            ["03/04/2024", "30/04/2024"],
            to_epoch_days("2024-04-03", "2024-04-30"),
        ),
        (["2024-01-31", "2024-02-01"], [45322], to_epoch_days("2024-01-31")),
        (["no", "yes", "no"], [True, False], [1, 0]),
        (["01", "02", "01", "02"], [2.0, NAN], [1, NAN]),
    ],
)
def test_extract_features_accepts_other_formats_than_fitted(fit_values, new_values, expected):
    np.testing.assert_allclose(extract_column(fit_values, new_values), expected)


def test_extract_features_matches_columns_by_name_and_counts_parse_issues():
    schema = infer_schema(pd.DataFrame({"a": [1.5, 2.5, 3.5], "b": ["u", "v", "u"]}))
    new_rows = pd.DataFrame({"extra": [0, 0, 0], "B": ["V", "w", ""], "a": ["1.5", "oops", "n/a"]})
    parse_issues = ParseIssues()
    np.testing.assert_array_equal(
        schema.extract_features(new_rows, parse_issues).values, [[1.5, 1], [NAN, NAN], [NAN, NAN]]
    )
    assert (parse_issues.unseen_counts, parse_issues.unreadable_counts) == ({"b": 1}, {"a": 1})
    with pytest.raises(InputError, match="no column 'a'"):
        schema.extract_features(new_rows.drop(columns="a"))


def test_schema_json_round_trips_without_non_feature_values():
    schema = infer_schema(TABLE, ignore=["band"])
    stored = json.dumps(schema.to_json(), allow_nan=False)
    assert not any(value in stored for value in ("example.com", "parcel", "NameA", "18-25"))
    np.testing.assert_array_equal(
        Schema.from_json(json.loads(stored)).extract_features(TABLE).values,
        schema.extract_features(TABLE).values,
    )


def test_schema_from_json_loads_version_1_and_rejects_invalid_input():
    stored = json.loads(Path(__file__).with_name("schema-v1.json").read_text())
    new_rows = pd.DataFrame(
        {"price": ["1.250 €", "-999"], "day": ["02/03/2024", ""], "plan": ["PLUS", "?"]}
    )
    np.testing.assert_array_equal(
        Schema.from_json(stored).extract_features(new_rows).values,
        [[1250, *to_epoch_days("2024-02-03"), 1], [NAN] * 3],
    )
    with pytest.raises(InputError, match="newer"):
        Schema.from_json({**stored, "version": 3})
    with pytest.raises(InputError, match="damaged"):
        Schema.from_json({**stored, "columns": [{"name": "a"}]})


def test_schema_from_json_migrates_version_1_keys():
    stored = json.loads(Path(__file__).with_name("schema-v1.json").read_text())
    migrated = Schema.from_json(stored).to_json()
    _, price, day, _ = migrated["columns"]
    assert (migrated["version"], day["date_order"]) == (2, "mdy")
    assert (price["decimal_mark"], price["value_range"]) == (",", [900, 1400])
    assert Schema.from_json(migrated) == Schema.from_json(stored)
    with pytest.raises(InputError, match="damaged"):
        Schema.from_json({**stored, "columns": [{**stored["columns"][0], "unknown": 1}]})


def test_to_dataframe_gives_same_features_for_every_table_type():
    polars = pytest.importorskip("polars")
    data = {"a": [1, None, 7, 4], "b": ["u", "v", None, "u"], "c": [True, False, None, True]}
    frame = pd.DataFrame(data)
    tables = [
        data,
        frame.convert_dtypes(),
        frame.convert_dtypes(dtype_backend="pyarrow"),
        frame.astype({"b": "category"}),
        frame.to_numpy(),
        frame.to_dict("records"),
        pa.table(data),
        polars.DataFrame(data),
        polars.DataFrame(data).cast({"b": polars.Categorical}),
    ]
    for table in map(to_dataframe, tables):
        np.testing.assert_array_equal(
            infer_schema(table).extract_features(table).values,
            [[1, 0, 1], [NAN, 1, 0], [7, NAN, NAN], [4, 0, 1]],
        )


def test_to_dataframe_preserves_names_and_does_not_modify_input():
    frame = pd.DataFrame(RNG.random((5, 4)), columns=[7, " a ", "b", "b"])
    assert infer_schema(to_dataframe(frame)).names == [7, " a ", "b", "b_2"]
    assert list(frame.columns) == [7, " a ", "b", "b"]


@pytest.mark.parametrize(
    "table", [None, 5, [1, 2], [], np.zeros((2, 2, 2)), {"a": [1], "b": [1, 2]}]
)
def test_to_dataframe_rejects_non_tabular_input(table):
    with pytest.raises(InputError):
        to_dataframe(table)


VALUE_STRATEGIES = [
    st.floats(),
    st.integers(),
    st.booleans(),
    st.text("0123456789.,-+eE$% :/()kM２", max_size=9),
    st.text(max_size=4),
    st.binary(max_size=3),
    st.datetimes(),
    st.dates(),
    st.timedeltas(dt.timedelta(-999), dt.timedelta(999)),
    st.lists(st.integers(0, 3), max_size=2),
]


@settings(derandomize=True, max_examples=120, deadline=None)
@given(
    st.sampled_from([*VALUE_STRATEGIES, st.one_of(VALUE_STRATEGIES)]).flatmap(
        lambda strategy: st.lists(strategy | st.none(), max_size=8)
    )
)
def test_extract_features_returns_no_infinity_or_raises_input_error(values):
    frame = pd.DataFrame({"x": pd.Series(values, dtype=object).infer_objects()})
    schema = infer_schema(frame)
    assert len(schema.parse(frame)) == len(values)
    json.dumps(schema.to_json(), allow_nan=False)
    if schema.feature_columns:
        assert not np.isinf(schema.extract_features(frame).values).any()
    else:
        with pytest.raises(InputError, match="No column can be used"):
            schema.extract_features(frame)


def test_infer_schema_assigns_roles_to_long_columns():
    rows = np.arange(30_000)
    frame = pd.DataFrame(
        {
            "order": [f"ORD-{row}" for row in rows],
            "refund": [f"${row / 7:.2f}" if row % 500 == 499 else "" for row in rows],
            "paid": [f"{1 + row % 28}.03.2024" for row in rows],
        }
    )
    assert infer_schema(frame).roles == {"order": "identifier", "refund": "number", "paid": "date"}


def test_category_levels_ignore_trailing_full_stop():
    frame = pd.DataFrame({"plan": ["plus", "basic", "plus", "Plus.", "basic", "basic."] * 3})
    assert infer_schema(frame).parse(frame)["plan"].tolist()[3:6] == ["plus", "basic", "basic"]
