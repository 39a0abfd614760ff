"""Detection of target leakage."""

import numpy as np
import pandas as pd
import pytest

from covey.tasks.checks.leaks import find_leaks
from covey.tasks.checks.vectors import ColumnVector, vectorize_columns

ROW_COUNT = 400


def find_leaking_columns(y, is_categorical=False, **columns):
    noise = np.random.default_rng(9).normal(size=ROW_COUNT)
    features = vectorize_columns(pd.DataFrame({**columns, "noise": noise}))
    target = ColumnVector.from_series("y", pd.Series(y), is_categorical)
    return set(find_leaks(target, features).reasons)


def test_find_leaks_flags_copies_and_bins_but_not_strong_predictor():
    rng = np.random.default_rng(0)
    predictor = rng.normal(size=ROW_COUNT)
    y = np.exp(predictor + rng.normal(0, 0.2, ROW_COUNT))
    leaks = {"log": np.log(y), "rounded": y.round(1), "binned": np.digitize(y, [1, 2])}
    assert find_leaking_columns(y, predictor=predictor, **leaks) == set(leaks)


def test_find_leaks_flags_terms_of_exact_formulas():
    rng = np.random.default_rng(0)
    a, b, c = rng.uniform(1, 50, (3, ROW_COUNT)).round(2)
    discount = rng.choice([0, 0.1, 0.25], ROW_COUNT)
    product = (a * b * (1 - discount)).round(2)
    assert find_leaking_columns(a - b, a=a, b=b, c=c) == {"a", "b"}
    assert find_leaking_columns(product, a=a, b=b, c=c, discount=discount) == {"a", "b", "discount"}
    assert find_leaking_columns(3 * a + b + rng.normal(0, 15, ROW_COUNT), a=a, b=b) == set()


def test_find_leaks_flags_ratio_of_target_but_not_its_denominator():
    rng = np.random.default_rng(0)
    area, price = rng.uniform(40, 200, ROW_COUNT).round(), rng.uniform(1e5, 9e5, ROW_COUNT).round()
    ratio = (price / area).round(1)
    assert find_leaking_columns(price, area=area, price_per_m2=ratio) == {"price_per_m2"}


def test_find_leaks_flags_columns_that_determine_class():
    rng = np.random.default_rng(0)
    score = rng.normal(size=ROW_COUNT)
    has_passed = score > 0.5
    leaks = {
        "score": score,
        "outcome": np.where(has_passed, "pass", "fail"),
        "reason": np.where(has_passed, "none", rng.choice(["late", "poor"], ROW_COUNT)),
        "prize": np.where(has_passed, rng.normal(size=ROW_COUNT), np.nan),
    }
    valid_features = {
        "noisy_score": score + rng.normal(0, 0.5, ROW_COUNT),
        "name": [f"n{index}" for index in range(ROW_COUNT)],
    }
    assert find_leaking_columns(has_passed, True, **leaks, **valid_features) == set(leaks)


def generate_inputs(seed, row_count=ROW_COUNT):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "quantity": rng.integers(1, 9, row_count),
            "price": rng.lognormal(3, 1, row_count).round(2),
            "shipping": rng.uniform(2, 12, row_count).round(2),
            "weight": rng.normal(75, 12, row_count).round(1),
            "height": rng.normal(170, 9, row_count).round(),
            "discount": rng.choice([0, 0.1, 0.25], row_count),
            "percent": rng.choice([0, 7, 19], row_count),
        }
    )


FORMULAS = [
    "quantity * price + shipping",
    "quantity * price * (1 - discount) + shipping",
    "quantity * price * (1 + percent / 100)",
    "weight / (height / 100) ** 2",
    "(price - shipping) / quantity",
    "0.3 * weight + 0.5 * height + 0.2 * price",
    "weight ** 0.425 * height ** 0.725",
    "price * weight + quantity * height - shipping",
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_find_leaks_separates_rounded_formula_from_noisy_one(formula):
    inputs = generate_inputs(len(formula))
    exact = inputs.eval(formula).to_numpy()
    noise = np.random.default_rng(1).normal(0, 0.05 * exact.std(), ROW_COUNT)
    expected = {name for name in inputs if name in formula}
    assert find_leaking_columns(exact.round(2), **inputs) == expected
    assert find_leaking_columns((exact + noise).round(2), **inputs) == set()


def test_find_leaks_flags_formula_of_unrounded_inputs():
    rng = np.random.default_rng(0)
    weight, height = rng.normal(75, 12, ROW_COUNT), rng.normal(1.7, 0.09, ROW_COUNT)
    bmi = (weight / height**2).round(1)
    assert find_leaking_columns(bmi, w=weight.round(1), h=height.round(2)) == {"w", "h"}


def test_find_leaks_flags_formula_with_mistyped_rows_in_wide_table():
    rng, inputs = np.random.default_rng(0), generate_inputs(0)
    y = inputs.eval(FORMULAS[0]).round(2) + 50 * (rng.random(ROW_COUNT) < 0.02)
    others = {f"x{index}": rng.normal(size=ROW_COUNT) for index in range(150)}
    assert find_leaking_columns(y, **others, **inputs) == {"quantity", "price", "shipping"}


def test_find_leaks_flags_unit_conversion_with_both_sides_rounded():
    celsius = np.random.default_rng(0).normal(15, 9, ROW_COUNT)
    assert find_leaking_columns((1.8 * celsius + 32).round(), c=celsius.round()) == {"c"}


@pytest.mark.parametrize("noise_scale", [1000, 10_000])
def test_find_leaks_keeps_nearly_collinear_predictor(noise_scale):
    rng = np.random.default_rng(0)
    area, rooms = rng.uniform(40, 200, ROW_COUNT).round(), rng.integers(1, 6, ROW_COUNT)
    price = (3000 * area + 5000 * rooms + rng.normal(0, noise_scale, ROW_COUNT)).round()
    assert find_leaking_columns(price, area=area, rooms=rooms) == set()


@pytest.mark.parametrize("distance", [5, 8, 30])
@pytest.mark.parametrize("decimals", [0, 2])
def test_find_leaks_keeps_measurement_that_separates_classes(distance, decimals):
    species = np.arange(ROW_COUNT) % 3
    length = np.random.default_rng(0).normal(distance * species).round(decimals)
    assert find_leaking_columns(species, True, length=length) == set()
    assert find_leaking_columns(length, species=np.array(list("abc"))[species]) == set()


def test_find_leaks_keeps_dates_of_growing_series_and_features_of_sparse_count():
    rng, dates = np.random.default_rng(0), pd.date_range("2024-01-01", periods=ROW_COUNT)
    assert find_leaking_columns(rng.exponential(size=ROW_COUNT).cumsum(), date=dates) == set()
    counts = rng.choice([0, 1, 2], ROW_COUNT, p=[0.7, 0.29, 0.01])
    assert find_leaking_columns(counts, age=rng.integers(18, 60, ROW_COUNT)) == set()
