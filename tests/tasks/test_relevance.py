"""The influence of ``context`` on the target and on the kind of task."""

import numpy as np
import pandas as pd
import pytest

import covey
from covey.tasks.relevance import ContextMatcher


@pytest.mark.parametrize(
    ("context", "expected"),
    [
        ("who will leave us", "Attrition"),
        ("what do our staff earn", "MonthlySalary"),
        ("predict precipitation", "rain_mm"),
        ("forecast revenues", "weekly_sales"),
        ("predict the rain from sales", "rain_mm"),
    ],
)
def test_context_matcher_scores_synonym_highest(context, expected):
    names = ["age", "Attrition", "MonthlySalary", "rain_mm", "weekly_sales", 0, ""]
    assert max(names, key=ContextMatcher(context).score_name) == expected


@pytest.mark.parametrize(
    ("context", "entity", "is_forecast"),
    [
        ("weekly store sales", ("store", "week"), False),
        ("takings next week", "store", True),
        ("forecast revenue", "store", True),
    ],
)
def test_context_selects_kind_of_frame(sales_table, context, entity, is_forecast):
    frame = covey.discover_tasks(sales_table, context, clustering=False).frames[0]
    assert (frame.target, frame.entity, bool(frame.time)) == ("sales", entity, is_forecast)


@pytest.mark.parametrize(
    ("context", "expected"), [("who will cancel", "churn"), ("predict tenure from age", "tenure")]
)
def test_context_selects_requested_column(churn_table, context, expected):
    assert covey.discover_tasks(churn_table, context, clustering=False).frames[0].target == expected


def test_context_ranks_requested_clustering_first():
    rng = np.random.default_rng(0)
    X = 12 * np.eye(3)[np.repeat([0, 1, 2], 60)] + rng.normal(size=(180, 3))
    table = pd.DataFrame(X, columns=["visits", "age", "spend"])
    assert covey.discover_tasks(table).frames[0].ml_type == "regression"
    assert covey.discover_tasks(table, "segment our customers").frames[0].ml_type == "clustering"
