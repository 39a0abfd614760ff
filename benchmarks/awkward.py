"""Check that the default run recovers known clusters in tables with one data-quality problem each.

Usage: python benchmarks/awkward.py [--seeds 5] [--keep DIRECTORY] [SCENARIO...]

A result is correct if it has the true number of clusters, an adjusted Rand index of at least 0.9
on the scored rows, and a verdict other than "none". For a table without clusters, the verdict must
be "none".
"""

import argparse
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.spatial.distance import pdist

import covey
from covey.geometry.agreement import compute_ari_with_true_labels

# A table and its true labels. A row whose label is -1 is not scored.
Dataset = tuple[pd.DataFrame, np.ndarray]
Scenario = Callable[[Generator], Dataset]
SCENARIOS: dict[str, Scenario] = {}


def register_scenario(name: str) -> Callable[[Scenario], Scenario]:
    """Register a generator. ``name`` is part of the seed, so changing it changes the tables."""
    return lambda generate_dataset: SCENARIOS.setdefault(name, generate_dataset)


def generate_blobs(
    rng: Generator, sizes: Sequence[int] = (220, 190, 150), column_count: int = 4
) -> Dataset:
    """Generate nearly equidistant spherical clusters at least eight standard deviations apart."""
    candidates = rng.normal(size=(300, len(sizes), column_count))
    candidates /= candidates.std(axis=1, keepdims=True)
    centres = max(candidates, key=lambda centres: pdist(centres).min() / pdist(centres).max())
    true_labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    noise = rng.normal(size=(len(true_labels), column_count))
    points = (8 / pdist(centres).min() * centres)[true_labels] + noise
    table = pd.DataFrame((points + 40) * rng.choice([0.3, 2, 50], column_count))
    return table.round(2).add_prefix("m"), true_labels


def create_null_dataset(table: np.ndarray) -> Dataset:
    return pd.DataFrame(table).add_prefix("m"), np.zeros(len(table), dtype=int)


def inject_outliers(
    rng: Generator, dataset: Dataset, factors: Sequence[float], column_count: int
) -> Dataset:
    table, true_labels = dataset
    for row, factor in enumerate(factors):
        table.iloc[row, rng.integers(column_count)] *= factor
        true_labels[row] = -1
    return table, true_labels


@register_scenario("typos_in_one_column")
def generate_outliers_in_one_column(rng: Generator) -> Dataset:
    return inject_outliers(rng, generate_blobs(rng), [1000] * 12, column_count=1)


@register_scenario("typos_of_every_size")
def generate_outliers_of_mixed_magnitude(rng: Generator) -> Dataset:
    return inject_outliers(
        rng, generate_blobs(rng), [10, 10, 100, 1e6, 0.001, 0.01, -1, 0], column_count=4
    )


@register_scenario("typos_in_skewed_amounts")
def generate_outliers_in_skewed_columns(rng: Generator) -> Dataset:
    table, true_labels = generate_blobs(rng, column_count=3)
    amounts = 300 * np.exp(1.2 * (table - table.mean()) / table.std())
    return inject_outliers(rng, (amounts.round(2), true_labels), [1000] * 6, column_count=3)


@register_scenario("typos_beside_a_small_group")
def generate_outliers_and_small_cluster(rng: Generator) -> Dataset:
    return inject_outliers(rng, generate_blobs(rng, (560, 410, 30)), [100] * 6, column_count=4)


@register_scenario("small_group_far_off_in_one_column")
def generate_distant_small_cluster(rng: Generator) -> Dataset:
    table, true_labels = generate_blobs(rng, (400, 370))
    table.loc[:23, "m0"] = table["m0"].mean() + table["m0"].std() * rng.normal(15, 0.3, 24)
    table.iloc[:24, 1:], true_labels[:24] = (
        table.iloc[np.flatnonzero(true_labels == 0)[-24:], 1:] + 0.01,
        2,
    )
    return table, true_labels


@register_scenario("one_percent_of_many_rows")
def generate_one_percent_cluster(rng: Generator) -> Dataset:
    return generate_blobs(rng, (21_000, 15_000, 12_000, 7200, 4200, 600), column_count=12)


@register_scenario("a_third_of_a_percent")
def generate_rare_cluster(rng: Generator) -> Dataset:
    return generate_blobs(rng, (30_000, 19_850, 150), column_count=6)


@register_scenario("one_row_pasted_many_times")
def generate_single_duplicated_row(rng: Generator) -> Dataset:
    table, true_labels = generate_blobs(rng)
    rows = np.r_[np.arange(len(table)), [0] * 250]
    return table.iloc[rows], true_labels[rows]


@register_scenario("rows_repeated_unevenly")
def generate_zipf_duplicates(rng: Generator) -> Dataset:
    table, true_labels = generate_blobs(rng, (70, 60, 50))
    rows = np.repeat(np.arange(len(table)), rng.zipf(1.8, len(table)).clip(max=80))
    return table.iloc[rows], true_labels[rows]


@register_scenario("customers_who_bought_nothing")
def generate_zero_rows(rng: Generator) -> Dataset:
    table, true_labels = generate_blobs(rng, (250, 200))
    table = (table - table.min()) / table.std() + 3
    zeros = pd.DataFrame(0.0, index=range(150), columns=table.columns)
    return pd.concat([table, zeros]), np.r_[true_labels, [2] * 150]


@register_scenario("near_copies_of_noise")
def generate_redundant_noise_columns(rng: Generator) -> Dataset:
    table, true_labels = generate_blobs(rng, column_count=3)
    noise_columns = rng.normal(size=(len(table), 1)) + rng.normal(0, 0.05, (len(table), 20))
    return table.join(pd.DataFrame(noise_columns).add_prefix("c")), true_labels


@register_scenario("unrelated_categories")
def generate_independent_categories(rng: Generator) -> Dataset:
    table, true_labels = generate_blobs(rng, column_count=3)
    for name, level_count in {"sex": 2, "region": 5, "weekday": 7, "shop": 30}.items():
        table[name] = [f"{name} {level}" for level in rng.integers(level_count, size=len(table))]
    table["flag"] = rng.integers(2, size=len(table))
    return table, true_labels


@register_scenario("dates_tell_two_groups_apart")
def generate_date_separated_clusters(rng: Generator) -> Dataset:
    true_labels = rng.integers(3, size=600)
    table = pd.DataFrame(rng.normal(size=(600, 2)) + 7 * (true_labels[:, None] == 0)).add_prefix(
        "m"
    )
    for name in ("joined", "last seen"):
        days = 500 * (true_labels == 1) + rng.normal(0, 60, 600).round()
        table[name] = pd.Timestamp("2022-01-01") + pd.to_timedelta(days, "D")
    return table, true_labels


@register_scenario("wider_than_long")
def generate_wide_table(rng: Generator) -> Dataset:
    true_labels = np.repeat([0, 1, 2], 20)
    signal = rng.normal(0, 1.5, (3, 1000)) * (np.arange(1000) < 150)
    return pd.DataFrame(signal[true_labels] + rng.normal(size=(60, 1000))).add_prefix(
        "g"
    ), true_labels


@register_scenario("thirty_rows")
def generate_small_table(rng: Generator) -> Dataset:
    return generate_blobs(rng, (12, 10, 8))


@register_scenario("one_column")
def generate_single_column(rng: Generator) -> Dataset:
    true_labels = rng.integers(3, size=400)
    return pd.DataFrame({"m": 8 * true_labels + rng.normal(size=400)}), true_labels


@register_scenario("mostly_empty_rows")
def generate_mostly_empty_rows(rng: Generator) -> Dataset:
    table, true_labels = generate_blobs(rng, column_count=6)
    table.iloc[:70, 1:], true_labels[:70] = np.nan, -1
    return table, true_labels


@register_scenario("a_fifth_of_cells_missing")
def generate_missing_values(rng: Generator) -> Dataset:
    table, true_labels = generate_blobs(rng, column_count=10)
    return table.mask(rng.random(table.shape) < 0.2), true_labels


@register_scenario("answers_from_one_to_five")
def generate_likert_responses(rng: Generator) -> Dataset:
    true_labels = rng.integers(3, size=500)
    cluster_means = rng.permuted(np.tile([1.5, 3, 4.5], (12, 1)), axis=1).T
    responses = (
        (cluster_means[true_labels] + rng.normal(0, 0.8, (500, 12))).round().clip(1, 5).astype(int)
    )
    return pd.DataFrame(responses).add_prefix("q"), true_labels


@register_scenario("baskets_of_noughts_and_ones")
def generate_binary_baskets(rng: Generator) -> Dataset:
    true_labels = rng.integers(4, size=700)
    probabilities = np.where(np.arange(32) // 8 == true_labels[:, None], 0.7, 0.06)
    return pd.DataFrame((rng.random(probabilities.shape) < probabilities).astype(int)).add_prefix(
        "b"
    ), true_labels


@register_scenario("fifteen_groups")
def generate_many_clusters(rng: Generator) -> Dataset:
    return generate_blobs(rng, [60] * 15, column_count=8)


@register_scenario("large_rings")
def generate_concentric_rings(rng: Generator) -> Dataset:
    true_labels = rng.integers(2, size=20_000)
    points = (4 + 6 * true_labels + rng.normal(0, 0.4, 20_000)) * np.exp(
        2j * np.pi * rng.random(20_000)
    )
    return pd.DataFrame({"x": points.real, "y": points.imag}), true_labels


@register_scenario("one_skewed_cloud")
def generate_lognormal_null(rng: Generator) -> Dataset:
    return create_null_dataset(np.exp(0.6 * rng.normal(size=(700, 1)) + rng.normal(size=(700, 4))))


@register_scenario("one_large_heavy_tailed_cloud")
def generate_heavy_tailed_null(rng: Generator) -> Dataset:
    return create_null_dataset(rng.standard_t(3, size=(20_000, 5)))


@register_scenario("one_cloud_with_typos_and_copies")
def generate_contaminated_null(rng: Generator) -> Dataset:
    points = rng.normal(50, 5, (500, 4))
    points[:6, 0] *= 1000
    return create_null_dataset(np.vstack([points, points[[9] * 80]]))


@register_scenario("one_cloud_and_a_coin")
def generate_null_with_binary_column(rng: Generator) -> Dataset:
    return create_null_dataset(
        np.column_stack([rng.normal(size=(500, 3)), rng.integers(2, size=500)])
    )


@register_scenario("unrelated_answers")
def generate_categorical_null(rng: Generator) -> Dataset:
    return create_null_dataset(rng.choice(["a", "b", "c"], (500, 6)))


def describe_failure(table: pd.DataFrame, true_labels: np.ndarray) -> str | None:
    """Cluster ``table``, and describe the result if it does not match ``true_labels``."""
    model, k = covey.AutoCluster().fit(table), true_labels.max() + 1
    result = f"{model.verdict_}, {model.n_clusters_} clusters, {model.algorithm_} on {model.view_}"
    if k == 1:
        return None if model.verdict_ == "none" else result
    ari = compute_ari_with_true_labels([model.labels_], true_labels)[0]
    is_correct = model.verdict_ != "none" and model.n_clusters_ == k and ari >= 0.9
    return None if is_correct else f"{result}; {k} expected, ARI {ari:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="the output directory for failed tables")
    args = parser.parse_args()
    failure_count = 0
    for name in args.scenarios:
        for seed in range(args.first_seed, args.first_seed + args.seeds):
            rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
            table, true_labels = SCENARIOS[name](rng)
            if failure := describe_failure(table, true_labels):
                failure_count += 1
                print(f"{name}, seed {seed}: {failure}", flush=True)
                if args.keep:
                    output_path = args.keep / f"{name}-{seed}.csv"
                    table.assign(truth=true_labels).to_csv(output_path, index=False)
    run_count = len(args.scenarios) * args.seeds
    print(f"{run_count - failure_count} of {run_count} correct")


if __name__ == "__main__":
    main()
