"""The fast path for ISO 8601 dates."""

from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from covey.tables.columns.dates import parse_dates, parse_iso_dates

FORMATS = ["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S", ""]
date_strategy = st.builds(
    datetime.strftime,
    st.datetimes(datetime(1000, 1, 1), datetime(2999, 12, 31)),
    st.sampled_from(FORMATS),
)


@settings(max_examples=20)
@given(st.lists(date_strategy | st.none(), min_size=1, max_size=12))
def test_parse_iso_dates_equals_parse_dates(values):
    strings = pa.array(values, pa.large_string())
    np.testing.assert_equal(
        parse_iso_dates(strings).days_by_order, parse_dates(strings).days_by_order
    )


@pytest.mark.parametrize("value", ["2023-02-29", "9999-12-31", "2024-01-01 24:00", "01/02/2024"])
def test_parse_iso_dates_declines_other_value(value):
    assert parse_iso_dates(pa.array(["2024-01-01"] * 9 + [value], pa.large_string())) is None
