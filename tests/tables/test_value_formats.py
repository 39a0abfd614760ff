import datetime as dt
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import covey
from covey.cli import main
from covey.errors import InputError
from covey.orchestrator.online import parsing
from covey.tables import ParseIssues, Schema, TableFile, declare_formats, infer_schema, read_table
from covey.tables.files import chunked_table
from covey.tables.typed_columns import apply_fitted_formats, parse_table

RNG = np.random.default_rng(0)
THREE_DECIMALS = [f"{value:.3f}" for value in RNG.normal(85, 4, 60)]
COUNTS = [f"{int(value):,}" for value in RNG.lognormal(8, 1.5, 60).clip(max=900_000)]
AMBIGUOUS_DATES = ["01/02/2024", "05/11/2023", "09/03/2021", "12/07/2022"]


def parse_values(values, other_columns=None, **options):
    frame = pd.DataFrame({"x": values, **(other_columns or {})})
    return infer_schema(frame, **options).parse(frame)["x"]


def swap_marks(texts):
    return [text.translate(str.maketrans(".,", ",.")) for text in texts]


@pytest.mark.parametrize("integer", ["100", "-999", "0", "85"])
def test_infer_schema_keeps_three_decimals_beside_one_integer(integer):
    assert parse_values([*THREE_DECIMALS, integer])[0] == float(THREE_DECIMALS[0])


@pytest.mark.parametrize("texts", [COUNTS, swap_marks(COUNTS)])
def test_infer_schema_detects_thousands_from_magnitudes(texts):
    assert parse_values(texts).tolist() == [int(text.replace(",", "")) for text in COUNTS]


@pytest.mark.parametrize(("delimiter", "expected"), [(";", 1.8), ("\t", 1800)])
def test_infer_schema_uses_delimiter_as_evidence(tmp_path, delimiter, expected):
    path = tmp_path / "fuel.csv"
    path.write_text(f"x{delimiter}y\n" + "".join(f"1,{800 + i}{delimiter}{i}\n" for i in range(9)))
    assert parse_table(read_table(path)).values["x"][0] == expected


@pytest.mark.parametrize("pattern", ["%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y %H:%M", "%d.%m.%Y"])
@pytest.mark.parametrize(
    "dates",
    [
        pd.date_range("2024-03-01", periods=10),
        pd.date_range("2024-01-01", periods=12, freq="MS"),
        pd.date_range("2022-01-01", periods=30, freq="MS") + pd.Timedelta(days=4),
    ],
    ids=["daily", "monthly", "fifth_of_month"],
)
def test_infer_schema_detects_date_order_from_spacing(dates, pattern):
    assert parse_values(dates.strftime(pattern)).tolist() == dates.tolist()


@pytest.mark.parametrize("pattern", ["%y-%m-%d", "%d-%m-%y", "%m/%d/%y"])
def test_infer_schema_detects_position_of_two_digit_year(pattern):
    dates = pd.date_range("2023-11-01", periods=200)
    assert parse_values(dates.strftime(pattern)).tolist() == dates.tolist()


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (AMBIGUOUS_DATES, {"date_order": "mdy"}, pd.Timestamp("2024-01-02")),
        (AMBIGUOUS_DATES, {"date_order": "dmy"}, pd.Timestamp("2024-02-01")),
        (
            ["01/02/2024", "13/01/2024", "01/14/2024"],
            {"date_order": "mdy"},
            pd.Timestamp("2024-01-02"),
        ),
        (["85,123", "91,450", "100"], {"decimal": ","}, 85.123),
        (["1,250", "1,5", "2.5"], {"decimal": "."}, 1250),
    ],
)
def test_infer_schema_rejects_undetermined_format_without_option(values, options, expected):
    option_name = "--" + next(iter(options)).replace("_", "-")
    with pytest.raises(InputError, match=f"'x'.*{option_name}"):
        parse_values(values)
    assert parse_values(values, **options)[0] == expected
    assert infer_schema(pd.DataFrame({"x": values}), ignore="x").roles == {"x": "ignored"}


@pytest.mark.parametrize("options", [{"decimal": ";"}, {"date_order": "us"}])
def test_infer_schema_rejects_invalid_format_option(options):
    with pytest.raises(InputError, match=next(iter(options))):
        parse_values([1, 2], **options)


def test_na_option_applies_to_every_type_and_is_stored():
    frame = pd.DataFrame(
        {"a": [5, 42, 70, 8], "b": ["1.5", "42.0", "2", "3"], "c": ["u", " n.r. ", "v", "nxrx"]}
    )
    stored = json.loads(
        json.dumps(infer_schema(frame, roles={"c": "category"}, na=[42, "n.r."]).to_json())
    )
    is_missing = np.isnan(Schema.from_json(stored).extract_features(frame).values)
    assert is_missing.sum(axis=1).tolist() == [0, 3, 0, 0]
    assert frame["a"][1] == 42


@pytest.mark.parametrize(
    ("values", "expected_missing"),
    [
        ([10, 25, 99], []),
        ([*range(20, 50), 97, 98, 99], []),
        ([f"${value}" for value in (*range(5, 20), 99)], []),
        ([-1, *range(2, 30)], []),
        ([*range(-80, -30), -99], []),
        ([1, 2, 3, 4, 5, 99], [99]),
        ([-1, -1, *range(5, 500, 20)], [-1, -1]),
        (["12", "N.A.", "40"], ["N.A."]),
        ([*range(18, 90), 999, -1], [999, -1]),
        (["1 year", "2 years", "6 months", "14 Years"], []),
        (["1 inch", "2 inches", "7 inches"], []),
        (["Na", "K", "Ca", "NA"], ["NA"]),
        (["Nan", "Phrae", "nan"], ["nan"]),
        (["2024-01-05 10:00", "9999-12-31", "2024-02-01 23:59"], ["9999-12-31"]),
    ],
)
def test_parse_sets_only_sentinels_to_missing(values, expected_missing):
    is_missing = parse_values(values * 3).isna()[: len(values)]
    assert pd.Series(values)[is_missing].tolist() == expected_missing


@pytest.mark.parametrize(
    ("values", "level_count"),
    [
        (["AA"] * 80 + ["Aa"] * 18 + ["aa"], 3),
        (["AaBb", "AABb", "aabb"], 3),
        (["Mb", "MB", "GB"], 3),
        (["M", "m", "F", "f"], 2),
        (["ny", "NY", "ca", "CA"], 2),
        (["Basic", "BASIC", "basic", "UK", "uk"], 2),
        (["A"] * 50 + ["a", "B"], 2),
    ],
)
def test_category_levels_merge_letter_case_only_on_evidence(values, level_count):
    parsed = parse_values(values * 3)
    assert (parsed.nunique(), parsed.isna().sum()) == (level_count, 0)


@pytest.mark.parametrize("symbol", ["£", "Ł", "Â£", "â‚¬", "\x80", "\ufffd", "｣"])
@pytest.mark.parametrize("template", ["{symbol}{value}", "{value} {symbol}"])
def test_numbers_with_constant_symbol_are_numbers(symbol, template):
    texts = [template.format(symbol=symbol, value=value) for value in (1.5, 20.25, 3)]
    assert parse_values(texts).tolist() == [1.5, 20.25, 3]


@pytest.mark.parametrize("prefix", ["客户", "区", "Тип ", "№"])
def test_codes_with_non_ascii_prefix_are_not_numbers(prefix):
    assert parse_values([f"{prefix}{code}" for code in (1, 2, 7) * 3]).dtype == "category"


@pytest.mark.parametrize("time", ["99:99", "25:00", "10:60", "10:00:99", "13:00 AM"])
def test_impossible_time_is_not_a_date(time):
    values = [f"2024-01-{day} 10:30" for day in range(10, 30)]
    assert parse_values([f"2024-01-05 {time}", *values]).isna().tolist() == [True] + [False] * 20


def test_typed_and_text_forms_give_equal_values():
    durations = [dt.timedelta(minutes=minutes) for minutes in (90, 1500, -30, 4000)]
    expected = [1.5, 25, -0.5, 4000 / 60]
    for values in (
        pd.to_timedelta(durations),
        pd.Series(durations, dtype=object),
        pd.to_timedelta(durations).astype(str),
        ["1:30:00", "25:00:00", "-0:30:00", "66:40:00"],
    ):
        np.testing.assert_allclose(parse_values(values), expected)
    texts = ["2020-01-01", "9999-12-31", "0001-01-01", "2021-05-06"]
    for values in (texts, np.array(texts, "datetime64[s]")):
        assert parse_values(values).isna().tolist() == [False, True, True, False]
        assert parse_table({"x": values}).values["x"].isna().sum() == 2


def test_infer_schema_uses_named_segments_and_rare_long_levels():
    rare_values = [f"Moved to the storage site {letter}" for letter in "abcdef"]
    frame = pd.DataFrame(
        {
            "segments": RNG.integers(1, 40, 120),
            "Segment": ["Consumer", "Corporate"] * 60,
            "event": ["Opened", "Extended", "Closed"] * 38 + rare_values,
        }
    )
    assert list(infer_schema(frame).roles.values()) == ["number", "category", "category"]


FITTED = pd.DataFrame(
    {
        "amount": ["1,200.50", "15.25", "900"],
        "rate": ["0.5%", "31%", "60%"],
        "age": ["1 year", "5 years", "20 years"],
        "count": ["12", "7", "1500"],
        "day": ["01/31/2024", "02/01/2024", "03/05/2024"],
        "type": ["AA", "Aa", "AA"],
    }
)
FITTED_SCHEMA = infer_schema(FITTED)
NEW_VALUES = st.sampled_from(
    [
        *["1,250", "1.250", "2.5", "2,5", "1.234,5", "1,234,567", "7", "007", "0.4", "45%", "$3"],
        *["2k", "3K", "12a", "5 kg", "6 months", "1:30", "1,250e3", "5,", "5.", ",5", "-inf", "+4"],
        *["03/04/2024", "13/04/2024", "04/13/2024", "24-01-02", "45322", "AA", "aa", "n/a", ""],
    ]
)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(NEW_VALUES, min_size=1, max_size=5), st.integers(1, 3))
def test_parsed_row_depends_only_on_the_resolved_schema(values, chunk_size):
    frame = pd.DataFrame(dict.fromkeys(FITTED, values))
    chunks = [frame[start : start + chunk_size] for start in range(0, len(frame), chunk_size)]
    try:
        expected = FITTED_SCHEMA.extract_features(frame).values
    except InputError:
        with pytest.raises(InputError, match="mixes"):
            FITTED_SCHEMA.resolve_formats(chunks)
        return
    schema = FITTED_SCHEMA.resolve_formats(chunks[::-1])
    assert schema == FITTED_SCHEMA.resolve_formats([frame])
    actual = [schema.extract_features(frame[row : row + 1]).values[0] for row in frame.index]
    np.testing.assert_array_equal(actual, expected)


def test_extract_features_applies_changed_format_to_columns_without_evidence():
    new_rows = FITTED[:1].assign(amount="15,25", count="1.250", rate="31%")
    parse_issues = ParseIssues()
    values = FITTED_SCHEMA.extract_features(new_rows, parse_issues).values[0]
    assert (values[0], values[3]) == (15.25, 1250)
    assert "comma" in parse_issues.format_messages()[0]


def test_extract_features_reports_percentages_that_may_be_fractions():
    parse_issues = ParseIssues()
    values = FITTED_SCHEMA.extract_features(FITTED.assign(rate=0.4), parse_issues).values
    assert values[0, 1] == 0.4
    assert parse_issues.format_messages() == ["A number such as 0.31 is read as 0.31% in 'rate'."]


def test_apply_fitted_formats_parses_single_ambiguous_row():
    row = apply_fitted_formats(FITTED.loc[[2], ["day", "type"]], FITTED_SCHEMA)
    assert parse_table(row).values.iloc[0].tolist() == [pd.Timestamp("2024-03-05"), "AA"]


def test_extract_features_rejects_mixed_formats_without_option():
    new_rows = FITTED.assign(day=["13/01/2024", "01/13/2024", "02/03/2024"])
    with pytest.raises(InputError, match="'day' mixes"):
        FITTED_SCHEMA.extract_features(new_rows)
    parsed = FITTED_SCHEMA.parse(declare_formats(new_rows, date_order="dmy"))
    assert parsed["day"].dt.month.tolist() == [1, 1, 3]


def test_parse_features_uses_fitted_formats_in_every_chunk(monkeypatch):
    monkeypatch.setattr(parsing, "_CHUNK_SIZE", 2)
    frame = pd.DataFrame({"x": ["01/31/2024"] * 30 + ["02/03/2024", "13/01/2024"]})
    days = parsing.parse_features(frame).features.values[:, 0]
    assert days[30] - days[0] == 3


def test_predict_resolves_format_once_for_all_chunks(tmp_path, monkeypatch):
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta([*range(30), *range(300, 330)], "D")
    model = covey.AutoCluster(k=2, preset="fast", algorithms="kmeans", date_order="mdy")
    model.fit(pd.DataFrame({"day": dates.strftime("%m/%d/%Y")})).save(tmp_path / "model.covey")

    def read_single_rows(path, options):
        table = read_table(path, **vars(options))
        for row in table.frame.index:
            yield TableFile(**vars(table) | {"frame": table.frame[row : row + 1]})

    def run_predict(last_date, *options):
        (tmp_path / "new.csv").write_text(f"day\n11/01/2024\n20/11/2024\n{last_date}\n")
        paths = [tmp_path / "model.covey", tmp_path / "new.csv", "-o", tmp_path / "out.csv"]
        return CliRunner().invoke(main, ["predict", *map(str, paths), *options])

    def open_table(path, options, thread_count):
        return lambda: read_single_rows(path, options)

    monkeypatch.setattr(chunked_table, "open_table", open_table)
    result = run_predict("11/21/2024")
    assert (result.exit_code, "--date-order" in result.stderr) == (2, True)
    assert not (tmp_path / "out.csv").exists()
    for arguments in (["21/11/2024"], ["11/21/2024", "--date-order", "dmy"]):
        assert run_predict(*arguments).exit_code == 0
        labels = pd.read_csv(tmp_path / "out.csv")["cluster"]
        assert labels.tolist() == model.labels_[[0, -1, -1]].tolist()
