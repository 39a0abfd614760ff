"""The grouping of duplicate examples in holdout splits."""

import numpy as np
import pandas as pd
import pytest

from covey.tasks.checks.holdout import build_holdout
from covey.tasks.mata.interpreter import build_examples
from covey.tasks.mata.spec import FrameSpec, Split


def make_folds(table, split=None):
    frame = FrameSpec(target="y", ml_type="classification", split=split)
    return build_holdout(frame, build_examples(frame, table), table).make_folds(0)


@pytest.mark.parametrize(
    ("level_count", "split"), [(3, None), (1000, None), (1000, Split("entity", "customer"))]
)
def test_build_holdout_keeps_copies_on_one_side(level_count, split):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, level_count, (200, 6))).assign(y=rng.random(200) < 0.5)
    table = pd.concat([table] * 4, ignore_index=True)
    if split:
        table["customer"] = np.arange(800) // 2
    folds = make_folds(table, split)
    assert len(folds) == 4
    assert all(set(train % 200).isdisjoint(test % 200) for train, test in folds)


def test_build_holdout_splits_rows_that_match_by_chance():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"city": rng.integers(0, 50, 2000).astype(str), "y": rng.random(2000) < 0.5}
    )
    assert all(table["city"][train].nunique() == 50 for train, _ in make_folds(table))
