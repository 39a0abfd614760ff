"""Known labels, pairs, answers, column weights, minimum sizes and outcomes, through the API."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import covey
from covey.errors import InputError
from covey.orchestrator.online.guidance.constraints import (
    assign_constrained_rows,
    build_constraint_graph,
)
from covey.plugins import Guidance, Strategy, hookimpl
from covey.registry import default_registry


def generate_table(row_count=240):
    """Return a table with three obvious groups in x and y, and two subtler ones in z."""
    rng = np.random.default_rng(0)
    obvious, subtle = rng.integers(0, 3, row_count), rng.integers(0, 2, row_count)
    noise = rng.normal(size=(row_count, 3))
    centres = np.column_stack([np.array([0, 16, 8])[obvious], 16 * (obvious == 2), 5 * subtle])
    return pd.DataFrame(centres + noise, columns=list("xyz")), obvious, subtle


TABLE, OBVIOUS, SUBTLE = generate_table()


def create_model(**options):
    return covey.AutoCluster(preset="fast", **options)


def create_oracle(labels):
    return lambda first, second: labels[first] == labels[second]


def test_known_labels_select_the_intended_grouping():
    labels = create_model().fit(TABLE, known_labels=dict(enumerate(SUBTLE[:14]))).labels_
    assert adjusted_rand_score(SUBTLE[:14], labels[:14]) == 1
    assert adjusted_rand_score(SUBTLE, labels) > 0.85


def test_known_labels_column_allows_a_new_cluster_and_is_not_needed_to_predict():
    names = np.where((np.arange(len(TABLE)) < 20) & (OBVIOUS < 2), OBVIOUS.astype(str), None)
    model = create_model().fit(TABLE[["x", "y"]].assign(name=names), known_labels="name")
    assert adjusted_rand_score(OBVIOUS, model.predict(TABLE[["x", "y"]])) == 1


@pytest.mark.parametrize("k", [None, 2, 5])
def test_constraints_hold_against_the_data(k):
    rng = np.random.default_rng(1)
    classes, pairs = rng.integers(0, 2, len(TABLE)), rng.permutation(80).reshape(-1, 2)
    is_same = classes[pairs[:, 0]] == classes[pairs[:, 1]]
    known = dict(enumerate(classes[:10]))
    model = create_model(k=k).fit(
        TABLE, known_labels=known, must_link=pairs[is_same], cannot_link=pairs[~is_same]
    )
    labels = model.labels_
    assert ((labels[pairs[:, 0]] == labels[pairs[:, 1]]) == is_same).all()
    assert adjusted_rand_score(classes[:10], labels[:10]) == 1
    assert model.n_clusters_ == len(set(labels)) == (k or model.n_clusters_)
    assert (model.predict(TABLE) == labels)[80:].all()


def test_constraints_survive_sampling_and_reach_a_strategy():
    table, obvious, _ = generate_table(6000)
    received = []

    def search(features, request, context):
        received.append((features, request.guidance))
        return context.components.strategies["portfolio"].search(features, request, context)

    class Plugin:
        @hookimpl
        def covey_strategies(self):
            return [Strategy("recording", search)]

    first, second = np.flatnonzero(obvious == 0)[-2:]
    default_registry().register(Plugin(), "recording")
    try:
        model = create_model(strategy="recording", algorithms="kmeans")
        labels = model.fit(table, cannot_link=[(first, second)]).labels_
    finally:
        default_registry().unregister("recording")
    features, guidance = received[0]
    assert features.n_rows < 1000 and labels[first] != labels[second]
    rows = features.values[guidance.cannot_link[0]]
    assert np.allclose(rows, table.iloc[[first, second]][list(features.names)])


@pytest.mark.parametrize(
    ("options", "guidance", "message"),
    [
        ({}, {"must_link": [(1, 7), (7, 9)], "cannot_link": [(1, 9)]}, "Rows 1 and 9.* rows 7:"),
        ({}, {"known_labels": {3: "a", 4: "b"}, "must_link": [(3, 4)]}, "Rows 3 and 4 have diff"),
        ({}, {"known_labels": {3: "a", 4: "a"}, "cannot_link": [(3, 4)]}, "Rows 3 and 4 are"),
        ({"k": 2}, {"cannot_link": [(0, 1), (1, 2), (0, 2)]}, "rows 0, 1, 2 need more than 2"),
        ({"k": 2}, {"known_labels": {0: "a", 1: "b", 2: "c"}}, "3 different labels"),
        ({}, {"cannot_link": [(5, 5)]}, "row 5 with itself"),
        ({}, {"must_link": [(0, 240)]}, "names row 240"),
        ({}, {"must_link": [0, 1]}, "list of pairs"),
        ({}, {"known_labels": [1, 2]}, "each of 240 rows"),
        ({}, {"answers": [(0, 1, "no")]}, "give True, False"),
        ({"column_weights": {"x": -1}}, {}, "weight of 'x'"),
        ({"column_weights": {"v": 2}}, {}, "no column 'v'"),
        ({"min_cluster_size": "60%"}, {}, "at most half"),
        ({"min_cluster_size": 100, "k": 3}, {}, "more rows than"),
        ({"outcome": "v"}, {}, "no column 'v'"),
    ],
)
def test_invalid_guidance_is_refused(options, guidance, message):
    with pytest.raises(InputError, match=message):
        create_model(**options).fit(TABLE, **guidance)


@pytest.mark.parametrize("seed", range(5))
def test_assign_constrained_rows_satisfies_any_colourable_graph(seed):
    rng = np.random.default_rng(seed)
    classes, pairs = rng.integers(0, 3, 30), rng.integers(0, 30, (45, 2))
    is_same = classes[pairs[:, 0]] == classes[pairs[:, 1]]
    graph = build_constraint_graph(Guidance(must_link=pairs[is_same], cannot_link=pairs[~is_same]))
    clusters = assign_constrained_rows(graph, rng.random((len(graph.rows), 3)))
    first, second = clusters[np.searchsorted(graph.rows, pairs)].T
    assert ((first == second) == is_same).all()


def test_refine_finds_the_intended_grouping_and_its_answers_repeat_it():
    model = create_model().fit(TABLE).refine(create_oracle(SUBTLE), 10)
    labels = model.refine(create_oracle(SUBTLE), 15).labels_
    assert adjusted_rand_score(SUBTLE, labels) > 0.85
    assert len({frozenset(answer[:2]) for answer in model.answers_}) == 25
    assert all((labels[i] == labels[j]) == answer for i, j, answer in model.answers_)
    assert (create_model().fit(TABLE, answers=model.answers_).labels_ == labels).all()


def test_refine_survives_wrong_and_unknown_answers():
    numbers = iter(range(1, 41))

    def answer(first, second):
        number = next(numbers)
        return (
            None if number % 7 == 0 else (OBVIOUS[first] == OBVIOUS[second]) != (number % 10 == 3)
        )

    assert adjusted_rand_score(OBVIOUS, create_model().fit(TABLE).refine(answer, 40).labels_) > 0.9


def test_refine_keeps_the_answers_after_an_interruption():
    model = create_model().fit(TABLE)
    labels = model.labels_

    def answer(first, second):
        if len(model.answers_) == 3:
            raise KeyboardInterrupt
        return True

    with pytest.raises(KeyboardInterrupt):
        model.refine(answer)
    assert model.labels_ is labels
    assert len(model.refine(lambda *_: None, 2).answers_) == 5


@pytest.mark.parametrize(("weight", "expected"), [(8, SUBTLE), (0.05, OBVIOUS), (0, OBVIOUS)])
def test_column_weights_decide_the_grouping_and_are_saved(weight, expected, tmp_path):
    model = create_model(column_weights={"z": weight}).fit(TABLE)
    assert adjusted_rand_score(expected, model.labels_) > 0.85
    model.save(tmp_path / "model.covey")
    assert (covey.AutoCluster.load(tmp_path / "model.covey").predict(TABLE) == model.labels_).all()


@pytest.mark.parametrize(
    ("size", "k", "expected"), [("35%", None, 84), (42, 5, 42), (0.2, None, 48)]
)
def test_min_cluster_size_holds(size, k, expected):
    sizes = np.bincount(create_model(min_cluster_size=size, k=k).fit(TABLE).labels_)
    assert sizes.min() >= expected and len(sizes) == (k or len(sizes))


def test_outcome_creates_segments_that_differ_and_is_not_needed_to_predict():
    rng = np.random.default_rng(2)
    table = TABLE.assign(tenure=rng.random(len(TABLE)))
    churn = rng.random(len(table)) < np.where(table["tenure"] < 0.4, 0.8, 0.1)
    labels = create_model(outcome="churn").fit(table.assign(churn=churn)).predict(table)
    assert adjusted_rand_score(table["tenure"] < 0.4, labels) > 0.7


def test_outcome_of_noise_has_no_effect():
    table = TABLE.assign(churn=np.random.default_rng(3).random(len(TABLE)) < 0.3)
    labels = create_model(outcome="churn").fit(table).labels_
    assert (labels == create_model().fit(TABLE).labels_).all()


def test_min_cluster_size_enlarges_a_small_labelled_class():
    rows = np.argsort(TABLE["z"].to_numpy())
    known = {**dict.fromkeys(rows[:6], "low"), **dict.fromkeys(rows[20::8], "other")}
    labels = create_model(min_cluster_size=40).fit(TABLE, known_labels=known).labels_
    assert np.bincount(labels).min() >= 40
    assert adjusted_rand_score(list(known.values()), labels[list(known)]) == 1


def test_refine_of_a_large_table_asks_about_its_rows_and_repeats():
    table, _, subtle = generate_table(1700)
    pairs = [(0, np.argmax(subtle != subtle[0]))]
    model = create_model().fit(table, cannot_link=pairs)
    labels = model.refine(create_oracle(subtle), 25).labels_
    assert adjusted_rand_score(subtle, labels) > 0.85
    assert (model.fit(table, cannot_link=pairs, answers=model.answers_).labels_ == labels).all()
