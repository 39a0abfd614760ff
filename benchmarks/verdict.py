"""Measure the verdict on distributions that none of the training generators produce.

Usage: python benchmarks/verdict.py [--tables 30] [--knowledge DIRECTORY]

Each generator produces ``--tables`` tables of 60 to 1,500 rows and 2 to 24 columns, with a random
scale for each column. The expected verdict is "none" for a table without clusters, and "clear" or
"weak" for one with well-separated clusters. A generator's name is part of its seed.
"""

import argparse
import zlib

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

import covey


def generate_clayton_copula(rng, row_count, column_count):
    theta = rng.uniform(0.5, 3)
    frailty = rng.gamma(1 / theta, size=(row_count, 1))
    return (1 + rng.exponential(size=(row_count, column_count)) / frailty) ** (-1 / theta)


def generate_overdispersed_counts(rng, row_count, column_count):
    return rng.negative_binomial(
        rng.uniform(2, 8, column_count), rng.uniform(0.1, 0.4), (row_count, column_count)
    )


def generate_squared_sums(rng, row_count, column_count):
    return (
        (rng.normal(size=(row_count, 6, column_count)) + rng.normal(size=(row_count, 6, 1))) ** 2
    ).sum(axis=1)


NULL_GENERATORS = {
    "Laplace": lambda rng, *shape: rng.laplace(size=shape) @ rng.normal(size=(shape[1],) * 2),
    "triangular": lambda rng, *shape: rng.triangular(0, rng.random(shape[1]), 1, shape),
    "Gumbel": lambda rng, *shape: rng.gumbel(size=shape) + rng.gumbel(size=(shape[0], 1)),
    "Pareto": lambda rng, *shape: rng.pareto(rng.uniform(2, 6), shape),
    "simplex": lambda rng, row_count, column_count: rng.dirichlet(
        rng.uniform(1, 4, column_count + 1), row_count
    ),
    "random walks": lambda rng, *shape: rng.logistic(size=shape).cumsum(axis=1),
    "sorted readings": lambda rng, *shape: np.sort(rng.random(shape), axis=1),
    "binomial scores": lambda rng, row_count, column_count: rng.binomial(
        20, rng.beta(4, 4, (row_count, 1)), (row_count, column_count)
    ),
    "Clayton copula": generate_clayton_copula,
    "overdispersed counts": generate_overdispersed_counts,
    "squared sums": generate_squared_sums,
}


def _sample_centres(rng, labels, column_count, min_distance):
    candidates = rng.normal(size=(20, labels.max() + 1, column_count))
    centres = max(candidates, key=lambda centres: pdist(centres).min() / pdist(centres).max())
    return (centres * min_distance / pdist(centres).min())[labels]


def _sample_proportions(rng, labels, column_count):
    """Return proportions that sum to one, with a different dominant column in each cluster."""
    weights = rng.uniform(0.5, 1.5, (labels.max() + 1, column_count + labels.max()))
    weights += np.eye(*weights.shape) * weights.shape[1]
    return (weights / weights.sum(axis=1, keepdims=True))[labels]


def generate_laplace_clusters(rng, labels, column_count):
    return _sample_centres(rng, labels, column_count, 14) + rng.laplace(
        size=(len(labels), column_count)
    )


def generate_triangular_clusters(rng, labels, column_count):
    return _sample_centres(rng, labels, column_count, 4) + rng.triangular(
        -1, 0.8, 1, (len(labels), column_count)
    )


def generate_compositions(rng, labels, column_count):
    amounts = rng.gamma(60 * _sample_proportions(rng, labels, column_count))
    return amounts / amounts.sum(axis=1, keepdims=True)


def generate_word_counts(rng, labels, column_count):
    return rng.multinomial(80, _sample_proportions(rng, labels, column_count))


def generate_directions(rng, labels, column_count):
    points = _sample_centres(rng, labels, column_count + 6, 12) + rng.normal(
        size=(len(labels), column_count + 6)
    )
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def generate_waves(rng, labels, column_count):
    phases = np.outer(labels + 1, np.linspace(0, 2 * np.pi, column_count + 14))
    signal = np.sin(phases + rng.normal(0, 0.2, (len(labels), 1)))
    return signal * rng.uniform(0.8, 1.2, (len(labels), 1)) + rng.normal(0, 0.3, phases.shape)


def generate_sheets(rng, labels, column_count):
    coordinates = rng.random((len(labels), 2))
    heights = 0.2 * (coordinates**2).sum(axis=1) + 0.7 * labels + rng.normal(0, 0.03, len(labels))
    return np.column_stack([coordinates, heights])


CLUSTERED_GENERATORS = {
    "laplace groups": generate_laplace_clusters,
    "triangular groups": generate_triangular_clusters,
    "compositions": generate_compositions,
    "word counts": generate_word_counts,
    "directions": generate_directions,
    "waves": generate_waves,
    "sheets": generate_sheets,
}


def generate_verdicts(name, table_count, knowledge):
    for seed in range(table_count):
        rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
        row_count, column_count = np.exp(rng.uniform(np.log([60, 2]), np.log([1500, 25]))).astype(
            int
        )
        if name in CLUSTERED_GENERATORS:
            k = rng.integers(2, min(7, row_count // 15))
            labels = rng.choice(k, row_count, p=rng.dirichlet(np.full(k, 8)))
            values = CLUSTERED_GENERATORS[name](rng, labels, column_count)
        else:
            values = NULL_GENERATORS[name](rng, row_count, column_count)
        table = values * np.exp(rng.normal(size=values.shape[1]))
        yield covey.AutoCluster(knowledge=knowledge).fit(table).verdict_


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=30)
    parser.add_argument("--knowledge")
    args = parser.parse_args()
    suites = {"Structureless": NULL_GENERATORS, "Well-separated groups": CLUSTERED_GENERATORS}
    for title, generators in suites.items():
        counts = pd.DataFrame(0, list(generators), ["clear", "weak", "none"])
        for name in generators:
            for verdict in generate_verdicts(name, args.tables, args.knowledge):
                counts.loc[name, verdict] += 1
        counts.loc["all"] = counts.sum()
        print(f"{title}\n{counts}\n", flush=True)


if __name__ == "__main__":
    main()
