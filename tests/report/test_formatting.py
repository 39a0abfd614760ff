import numpy as np
import pytest

from covey.report.columns import ReportColumn
from covey.report.messages import format_changes
from covey.report.pages import format_percent


@pytest.mark.parametrize(
    ("value", "unit", "resolution", "expected"),
    [
        (-1234.56, "$", 40, "−$1,235"),
        (0.031456, "", 0.01, "0.0315"),
        (51.50734, "", 0.002, "51.507"),
        (1987, "", 1, "1987"),
        (12.5, "%", 1, "12.5%"),
        (3, "kg", 1, "3 kg"),
        (2e-9, "", 1e-10, "2e-09"),
    ],
)
def test_format_value_applies_unit_and_resolution(value, unit, resolution, expected):
    column = ReportColumn("x", "number", np.empty(0), (), unit, False, resolution=resolution)
    assert column.format_value(value) == expected


def test_format_percent_never_rounds_to_0_or_100():
    fractions = [0, 0.0001, 0.004, 0.5, 0.996, 0.9999, 1]
    expected = ["0%", "<0.1%", "0.4%", "50%", "99.6%", ">99.9%", "100%"]
    assert list(map(format_percent, fractions)) == expected


def test_format_changes_does_not_call_overlapping_splits_a_merge():
    description = format_changes(np.array([[40, 35, 25, 0], [0, 0, 30, 70]]), [0, 1])
    assert description == (
        "Splits 0 into 3 parts; splits 1 into 2 parts; makes a group of part of 0 and part of 1."
    )


def test_format_changes_summarizes_many_splits_or_merges():
    contingency = np.repeat(10 * np.eye(6, dtype=int), 2, axis=1)
    assert format_changes(contingency, range(6)) == "Splits these 6 groups into 12."
    assert format_changes(contingency.T, range(12)) == "Merges these 12 groups into 6."


def test_format_changes_lists_splits_and_merges():
    contingency = np.array([[50, 45, 1], [0, 2, 30], [0, 0, 20]])
    assert format_changes(contingency, [0, 1, 5]) == "Splits 0 into 2 parts; merges 1 and 5."
