import numpy as np
import pytest

from covey.model.outlier_bounds import fit_outlier_bounds
from covey.tables import Features


def find_outlier_columns(values):
    features = Features.from_numbers(values)
    outlier_columns = fit_outlier_bounds(features).replace_outliers(features)[1]
    return {int(row): int(outlier_columns[row]) for row in np.flatnonzero(outlier_columns >= 0)}


def generate_gaussian(rows=600, seed=0):
    return np.random.default_rng(seed).normal(50, 3, (rows, 4))


@pytest.mark.parametrize("factor", [10, 1000, 1e30, 0.01, 0, -1])
def test_outlier_bounds_flag_scaled_value_and_its_column(factor):
    values = generate_gaussian()
    values[[3, 8], [1, 2]] *= factor
    assert find_outlier_columns(values) == {3: 1, 8: 2}


@pytest.mark.parametrize(("rows", "count"), [(40, 2), (100, 6), (600, 18)])
def test_outlier_bounds_flag_repeated_scale_errors(rows, count):
    values = generate_gaussian(rows)
    values[:count, 0] *= 1000
    assert find_outlier_columns(values) == dict.fromkeys(range(count), 0)


def test_outlier_bounds_flag_repeated_sentinel():
    values = generate_gaussian()
    values[:15, 2] = 7777
    assert find_outlier_columns(values) == dict.fromkeys(range(15), 2)


def test_outlier_bounds_flag_low_value_in_skewed_column():
    values = np.exp(np.random.default_rng(0).normal(6, 0.6, (600, 3)))
    values[4, 1] /= 10_000
    assert find_outlier_columns(values) == {4: 1}


@pytest.mark.parametrize(
    ("rows", "count", "columns"), [(600, 18, 1), (150, 5, 3), (2000, 20, 1), (20_000, 40, 2)]
)
def test_outlier_bounds_keep_small_distant_cluster(rows, count, columns):
    values = generate_gaussian(rows)
    values[:count, :columns] += 150
    values[-1, 0] *= 1000
    assert find_outlier_columns(values) == {rows - 1: 0}


@pytest.mark.parametrize(
    "draw_sample",
    [
        lambda rng, size: rng.lognormal(0, 1.5, size),
        lambda rng, size: rng.standard_t(3, size),
        lambda rng, size: rng.uniform(0, 1, size),
        lambda rng, size: rng.poisson(0.3, size).astype(float),
        lambda rng, size: rng.exponential(50, size) * (rng.random(size) < 0.1),
    ],
)
def test_outlier_bounds_rarely_flag_heavy_tails(draw_sample):
    tables = [draw_sample(np.random.default_rng(seed), (1000, 5)) for seed in range(10)]
    assert sum(len(find_outlier_columns(values)) for values in tables) <= 10


def test_replace_outliers_removes_single_outlier_and_clips_several():
    values = generate_gaussian()
    bounds = fit_outlier_bounds(Features.from_numbers(values))
    replaced, _ = bounds.replace_outliers(
        Features.from_numbers(np.array([[1e6, 50, 50, 50], [1e6, 1e6, 50, 50]]))
    )
    assert np.isnan(replaced.values[0, 0])
    assert replaced.values[1].tolist() == pytest.approx(
        [*np.sort(values, axis=0)[-5:, :2].mean(axis=0), 50, 50]
    )
