"""Detection and encoding by the built-in encoders."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from covey.errors import InputError
from covey.geometry.columns import get_column_statistics
from covey.model.encoding import encode_block
from covey.orchestrator.online.encoding import fit_schema
from covey.plugins import Features
from covey.plugins.testing import check_encoder
from covey.registry import default_registry
from covey.tables import ParseIssues, infer_schema

AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
OPTIONS = np.array(["Bus", "Tram", "Train (local, fast)", "Walk", "Car"])
ROW_COUNT = 120


def encode_frame(frame, roles=None):
    schema = fit_schema(frame, default_registry().encoders, roles)
    return schema, schema.extract_features(frame, None, encode_block)


def repeat_values(values, name="answer"):
    return pd.DataFrame({name: list(values) * 6})


def draw_selections(separator=";"):
    mask = np.random.default_rng(0).random((ROW_COUNT, len(OPTIONS))) < 0.4
    return pd.DataFrame({"transport": [separator.join(OPTIONS[row]) for row in mask]}), mask


def draw_plans():
    rng = np.random.default_rng(0)
    columns = {"plan": rng.choice(list("abcd"), ROW_COUNT), "spend": rng.random(ROW_COUNT)}
    return pd.DataFrame(columns | {"plan_type": rng.choice(list("xyz"), ROW_COUNT)})


@pytest.mark.parametrize(
    "levels",
    [
        ", ".join(AGREEMENT),
        "Strongly Disagree, Somewhat Disagree, Neither Agree nor Disagree, Somewhat Agree",
        "disagree strongly, disagree, agree, agree strongly",
        "Never, Rarely, Sometimes, Often, Always",
        "Never, Monthly, Weekly, A few times a week, Daily",
        "Very dissatisfied, Dissatisfied, Neutral, Satisfied, Very satisfied",
        "Extremely unlikely, Somewhat unlikely, Somewhat likely, Extremely likely",
        "Not at all important, Slightly important, Moderately important, Very important",
        "Very difficult, Difficult, Neutral, Easy, Very easy",
        "Poor, Fair, Good, Very good, Excellent",
        "1 - Very poor, 2 - Poor, 3 - Fair, 4 - Good, 5 - Excellent",
        "Poor (1), Fair (2), Good (3)",
        "0 = Not at all likely, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 = Extremely likely",
    ],
)
def test_scale_levels_become_consecutive_numbers_and_non_responses_missing(levels):
    levels = levels.split(", ")
    schema, features = encode_frame(repeat_values([*levels, "Don\u2019t know", "99 - Refused", ""]))
    values = features.values[: len(levels) + 3, 0]
    assert schema.roles == {"answer": "ordinal"} and not schema.notes
    assert (np.diff(values[:-3]) == 1).all() and np.isnan(values[-3:]).all()


@pytest.mark.parametrize(
    "levels",
    [
        ["1 - North", "2 - South", "3 - West"],
        ["Married", "Unmarried", "Not married"],
        ["Good", "Stolen", "Lost", "Poor"],
        ["N", "S", "E", "W"],
        ["Paris, France", "Lyon, France", "Bonn, Germany", "Monaco", "Austin, Texas, USA"],
        ["Yes, often", "Yes, once", "No, never", "No"],
        [f"{last}, {first}" for last in ("Ito", "Roy", "Lee") for first in ("Al", "Bo", "Cy")],
    ],
)
def test_nominal_category_is_not_claimed(levels):
    assert encode_frame(repeat_values(levels, "direction"))[0].roles == {"direction": "category"}


def test_scale_keeps_the_position_of_a_level_that_only_another_column_has():
    frame = repeat_values(AGREEMENT).assign(other=(["Disagree"] * 2 + ["Agree"] * 3) * 6)
    assert encode_frame(frame)[1].values[:3, 1].tolist() == [1, 1, 3]


@pytest.mark.parametrize(
    ("levels", "role"),
    [
        (["S", "M", "XL"], "ordinal:S<M<XL"),
        (["<18", "18-25", "old"], "ordinal:<18<18-25<old"),
        (["Under 18", "18-24", "25-34", "100+"], "ordinal"),
    ],
)
def test_requested_order_is_followed(levels, role):
    values = encode_frame(repeat_values(levels), {"answer": role})[1].values
    assert values[: len(levels), 0].tolist() == list(range(len(levels)))


def test_ordered_categorical_is_ordinal():
    frame = repeat_values("bca").astype(pd.CategoricalDtype(list("bca"), ordered=True))
    assert encode_frame(frame)[1].values[:3, 0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("role", "message"),
    [
        ("ordinal", "order of 'answer' is not known"),
        ("ordinal:S<M", "lacks 'XL'"),
        ("cyclic", "does not fit 'answer'"),
        ("coordinates", "cannot pair"),
    ],
)
def test_inapplicable_role_raises_input_error(role, message):
    with pytest.raises(InputError, match=message):
        encode_frame(repeat_values(["S", "M", "XL"]), {"answer": role})


def test_dont_know_is_missing_in_numbers_and_categories():
    frame = repeat_values(["1", "2", "Don't know"]).assign(vote=["Yes", "No", "Don't know"] * 6)
    schema, issues = infer_schema(frame), ParseIssues()
    assert schema.roles == {"answer": "number", "vote": "category"}
    assert np.isnan(schema.extract_features(frame, issues).values[2]).all()
    assert not issues.format_messages()


@pytest.mark.parametrize("separator", [";", ", ", " | ", None])
def test_multi_select_becomes_one_indicator_for_each_option(separator):
    frame, mask = draw_selections(separator or ";")
    if separator is None:
        frame["transport"] = [OPTIONS[row].tolist() for row in mask]
    assert np.array_equal(encode_frame(frame)[1].values, mask[:, np.argsort(OPTIONS)])


@pytest.mark.parametrize(
    "options",
    [{"dtype": int}, {"dtype": bool}, {"drop_first": True}, {"prefix": "", "prefix_sep": ""}],
)
@pytest.mark.parametrize("as_text", [False, True])
def test_dummies_give_the_features_of_their_categories(options, as_text):
    frame = draw_plans()
    dummies = pd.get_dummies(frame, **options)
    expected, actual = (
        encode_frame(table)[1] for table in (frame, dummies.astype(str) if as_text else dummies)
    )
    assert sorted(actual.levels) == sorted(expected.levels)
    actual, expected = (f.values[:, np.argsort(f.levels)] for f in (actual, expected))
    assert np.allclose(actual, expected)


def test_independent_flags_are_not_claimed():
    flags = np.random.default_rng(0).random((ROW_COUNT, 4)) < [0.02, 0.02, 0.3, 0.5]
    frame = pd.DataFrame(flags.astype(int), columns=["has_a", "has_b", "is_c", "is_d"])
    assert not encode_frame(frame)[0].blocks


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("start", ["23:30", "00:30", "11:30"], None),
        ("start", ["11:30 PM", "12:30 AM", "11:30 AM"], None),
        ("start", [dt.time(23, 30), dt.time(0, 30), dt.time(11, 30)], None),
        ("hour_of_day", [23, 0, 11], None),
        ("wind_direction", [352.5, 7.5, 172.5], None),
        ("phase", np.radians([172.5, -172.5, -7.5]), None),
        ("position", [47, 1, 23], "cyclic:48"),
    ],
)
def test_cycle_wraps(name, values, role):
    points = encode_frame(repeat_values(values, name), role and {name: role})[1].values
    assert points[1:3] @ points[0] == pytest.approx(np.cos(np.radians([15, 180])))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("duration", ["23:30", "00:30", "11:30"]),
        ("track", ["3:30", "4:05", "2:45"]),
        ("hours", [23, 0, 11]),
        ("angle", [10, 45, 90]),
        ("score", [1, 359, 180]),
    ],
)
def test_linear_number_is_not_claimed(name, values):
    assert encode_frame(repeat_values(values, name))[0].roles == {name: "number"}


def test_uniform_angle_shows_no_dependence_or_density_minimum():
    frame = pd.DataFrame({"angle": np.random.default_rng(0).uniform(0, 360, 1000)})
    statistics = get_column_statistics(encode_frame(frame)[1])
    assert not statistics.is_associated.any() and statistics.dip_depths.max() < 4


@pytest.mark.parametrize("far_point", [(-20, 170), (50, 10)])
def test_coordinates_follow_the_globe_and_origin_is_missing(far_point):
    rows = [(-17, 179.5), (-17, -179.5), (0, 0), far_point] * 6
    schema, features = encode_frame(pd.DataFrame(rows, columns=["shop_lat", "ShopLng"]))
    points = features.values
    assert np.linalg.norm(points[0] - points[1]) == pytest.approx(np.cos(np.radians(17)), rel=0.01)
    assert np.isnan(points[2]).all() and "(0, 0)" in schema.notes[0]


@pytest.mark.parametrize(
    ("names", "is_excluded"),
    [(["Timestamp"], True), (["Collector ID", "End Date"], True), (["joined"], False)],
)
def test_survey_metadata_is_excluded(names, is_excluded):
    frame = pd.concat([repeat_values(AGREEMENT, name) for name in "abc"], axis=1)
    frame[names] = np.tile(pd.date_range("2024", periods=30).to_numpy()[:, None], len(names))
    roles = encode_frame(frame)[0].roles
    assert all((roles[name] == "ignored") == is_excluded for name in names)
    assert encode_frame(frame, {names[0]: "date"})[0].roles[names[0]] == "date"


def test_proportions_view_ignores_row_totals_and_declines_other_tables():
    rng, view = np.random.default_rng(0), default_registry().views["proportions"]
    counts = rng.poisson(rng.uniform(1, 9, 20) * rng.lognormal(0, 0.7, (ROW_COUNT, 1)))
    state = view.fit(Features.from_numbers(counts))
    points = [view.transform(state, Features.from_numbers(c)) for c in (counts, 3 * counts)]
    assert np.allclose(*points)
    for other in (counts + 0.5, rng.poisson(5, counts.shape), rng.integers(0, 2, counts.shape)):
        assert view.fit(Features.from_numbers(other)) is None


@pytest.mark.parametrize(
    ("name", "frame"),
    [
        ("ordinal", pd.DataFrame({"q": ["1 - Poor", "2 - Fair"] * 6 + ["3 - Fine, says Ann"]})),
        ("ordinal", repeat_values(AGREEMENT)),
        (
            "multi_label",
            pd.concat([draw_selections()[0], repeat_values(["Bus;Camel"], "transport")[:1]]),
        ),
        ("one_hot", pd.get_dummies(draw_plans()["plan"])),
        ("cyclic", repeat_values(["Mon", "Tue", "Sunday"])),
        ("cyclic", repeat_values(["23:30", "00:30"])),
        ("coordinates", pd.DataFrame({"lat": np.arange(9) / 2, "lon": np.arange(9) / 3})),
        ("survey_metadata", repeat_values(["email", "link"])),
    ],
)
def test_built_in_encoder_passes_check(name, frame):
    check_encoder(default_registry().encoders[name], frame)
