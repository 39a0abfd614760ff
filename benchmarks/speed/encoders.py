"""Speed of clustering encoded columns, compared with clustering a table prepared in pandas."""

import numpy as np
import pandas as pd

import covey

from .harness import Case

_SCALE = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def _generate_ratings(rng, labels):
    codes = rng.normal(1 + labels[:, None], 0.7, (len(labels), 10)).round().clip(0, 4).astype(int)
    frame = pd.DataFrame(np.array(_SCALE, dtype=object)[codes]).add_prefix("Q")
    mapping = {level: code for code, level in enumerate(_SCALE)}
    return frame, lambda: frame.apply(lambda series: series.map(mapping))


def _generate_selections(rng, labels):
    options = np.array([f"option {letter}" for letter in "abcdefghijkl"])
    mask = rng.random((len(labels), 12)) < np.where(np.arange(12) % 3 == labels[:, None], 0.7, 0.05)
    frame = pd.DataFrame({"answer": [";".join(options[row]) for row in mask]})
    return frame, lambda: frame["answer"].str.get_dummies(";")


def _generate_dummies(rng, labels):
    numbers = pd.DataFrame(rng.normal(5 * labels[:, None], 1, (len(labels), 2))).add_prefix("x")
    dummies = pd.get_dummies(pd.DataFrame(rng.choice(list("abcde"), (len(labels), 3))))
    return numbers.join(dummies), lambda: numbers.join(pd.from_dummies(dummies, sep="_"))


def _generate_counts(rng, labels):
    rates = rng.lognormal(0, 1, 100) * np.where(rng.random((3, 100)) < 0.1, 5, 1)
    frame = pd.DataFrame(rng.poisson(rates[labels] * rng.lognormal(0, 0.7, (len(labels), 1))))
    return frame, lambda: np.sqrt(frame.div(frame.sum(axis=1), axis=0))


def _generate_times(rng, labels):
    minutes = rng.normal(480 * labels, 45).astype(int) % 1440
    frame = pd.DataFrame({"start": [f"{m // 60:02d}:{m % 60:02d}" for m in minutes]})

    def prepare_table():
        phases = pd.to_timedelta(frame["start"] + ":00") / pd.Timedelta(days=1) * 2 * np.pi
        return np.column_stack([np.cos(phases), np.sin(phases)])

    return frame, prepare_table


def _generate_positions(rng, labels):
    centres = np.array([[-17, 180], [48, 2], [40, -74]])[labels]
    frame = pd.DataFrame((rng.normal(centres, 2) + 180) % 360 - 180, columns=["lat", "lon"])

    def prepare_table():
        phi, theta = np.radians(frame.to_numpy().T)
        return np.array([np.cos(phi) * np.cos(theta), np.cos(phi) * np.sin(theta), np.sin(phi)]).T

    return frame, prepare_table


def _create_case(name, generate_table, row_count):
    def prepare_workloads(directory):
        frame, prepare_table = generate_table(np.random.default_rng(0), np.arange(row_count) % 3)
        model = covey.AutoCluster()
        return lambda: model.fit(frame), lambda: model.fit(prepare_table())

    baseline_name = "covey, after preparation in pandas"
    return Case(f"fit, {name}, {row_count:,} rows", baseline_name, prepare_workloads, warm_up=True)


CASES = [
    _create_case(name, generate_table, row_count)
    for name, generate_table in {
        "10 worded ratings": _generate_ratings,
        "12 multi-select options": _generate_selections,
        "15 dummies": _generate_dummies,
        "100 counts": _generate_counts,
        "times of day": _generate_times,
        "coordinates": _generate_positions,
    }.items()
    for row_count in (1000, 200_000)
]
