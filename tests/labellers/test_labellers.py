import itertools
import string

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeCV

import covey
from covey.errors import InputError, PluginError
from covey.labellers.distillation import load_word_vectors
from covey.labellers.embedded.predictability import compute_predictability
from covey.labellers.runtime import (
    LoadedLabeller,
    fit_labeller,
    resample_tables,
    resolve_settings,
    select_labels,
)
from covey.labellers.sato import compute_crf_marginals
from covey.labellers.statistics import FactorizedColumn
from covey.labellers.turl import NO_INDEX, TableSequence, TurlNetwork, compute_visibility
from covey.labellers.word_vectors import split_words
from covey.plugins import Bundle, TaskLabeller
from covey.plugins.labelling import LabelledTable, TableSample
from covey.registry import default_registry

LABEL_BY_NAME = {"zork": "entity", "quux": "target_regression", "blip": "other"}


def generate_labelled_table(seed):
    """Generate a table whose labels depend only on the column names."""
    rng = np.random.default_rng(seed)
    names = tuple(rng.permutation([*LABEL_BY_NAME]).tolist())
    sample = TableSample(names, tuple(rng.normal(size=(3, 16))), "a b")
    return LabelledTable(sample, tuple(LABEL_BY_NAME[name] for name in names), str(seed))


@pytest.fixture
def sales_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"store": np.repeat(np.arange(5), 40), "price": rng.uniform(1, 9, 200)})
    table["temperature"] = rng.normal(15, 5, 200)
    return table.assign(units=3 * table["temperature"] - table["price"] + rng.normal(size=200))


@pytest.fixture(scope="module")
def tiny_model_path(tmp_path_factory):
    transformers = pytest.importorskip("transformers")
    directory = tmp_path_factory.mktemp("model")
    letters = string.ascii_lowercase + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *("##" + c for c in letters)]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(directory)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    transformers.set_seed(0)
    config = transformers.BertConfig(vocab_size=len(pieces), num_hidden_layers=1, **sizes)
    transformers.BertModel(config).save_pretrained(directory)
    return str(directory)


@pytest.mark.parametrize("name", ["embedded", "sato", "turl"])
def test_builtin_labeller_learns_custom_column_names(name, request):
    pytest.importorskip("torch")
    settings = {"epochs": 15, "learning_rate": 0.01}
    if name == "embedded":
        settings |= {"networks": 1, "trees": 10, "invented": False}
    if name == "turl":
        settings |= {"model": request.getfixturevalue("tiny_model_path")}
        settings |= {"cells": 2, "resamples": 1, "epochs": 8, "batch_size": 3}
    labeller = default_registry().task_labellers[name]
    tables = [generate_labelled_table(seed) for seed in range(24)]
    model = LoadedLabeller(labeller, fit_labeller(labeller, tables, settings))
    for table in map(generate_labelled_table, range(50, 54)):
        predicted_labels = select_labels(model.predict_proba(table.sample))
        assert predicted_labels.tolist() == table.label_indices.tolist()


def test_turl_network_applies_visibility_matrix(tiny_model_path):
    # With one layer, a cell in another row and column cannot affect the first column.
    pytest.importorskip("torch")
    network = TurlNetwork(tiny_model_path)
    columns, rows = np.array([NO_INDEX, 0, 0, 1, 1]), np.array([NO_INDEX, NO_INDEX, 0, NO_INDEX, 1])
    first, second = (
        network.compute_logits(
            TableSequence([[2], [5], [6], [7], [i]], np.arange(5), columns, rows)
        )
        for i in (8, 9)
    )
    assert first[0].tolist() == second[0].tolist() and first[1].tolist() != second[1].tolist()


def test_visibility_connects_metadata_rows_and_columns():
    # The context, two names, then the cells at (column, row) = (0, 0), (0, 1) and (1, 0).
    columns, rows = np.array([NO_INDEX, 0, 1, 0, 0, 1]), np.array([*[NO_INDEX] * 3, 0, 1, 0])
    actual = ["".join(map(str, row)) for row in compute_visibility(columns, rows).astype(int)]
    assert actual == ["111000", "111110", "111001", "010111", "010110", "001101"]


def test_load_word_vectors_distils_named_encoder(tiny_model_path):
    vectors = load_word_vectors(tiny_model_path)
    assert vectors.embed_text("a") @ vectors.embed_text("A") == pytest.approx(1)
    assert vectors.embed_text("a") @ vectors.embed_text("b") < 0.9


def test_split_words_splits_on_case_and_digit_boundaries():
    assert split_words("avgSalePrice_2020 (€)") == ["avg", "sale", "price", "2020"]


def test_default_word_vectors_encode_semantic_similarity():
    salary, wages, latitude, out_of_vocabulary = map(
        load_word_vectors().embed_text, ["Salary", "wages", "latitude", "価格"]
    )
    assert salary @ wages > 0.3 + salary @ latitude
    assert not out_of_vocabulary.any()


def test_crf_marginals_match_exhaustive_enumeration():
    rng = np.random.default_rng(0)
    unary, pairwise = rng.normal(size=(4, 4)), rng.normal(size=(4, 4))
    marginals, pair_counts = np.zeros((4, 4)), np.zeros((4, 4))
    for path in itertools.product(range(4), repeat=4):
        weight = np.exp(unary[range(4), path].sum() + pairwise[path[:-1], path[1:]].sum())
        marginals[range(4), path] += weight
        np.add.at(pair_counts, (path[:-1], path[1:]), weight)
    expected = np.array([marginals, pair_counts]) / marginals[0].sum()
    np.testing.assert_allclose(compute_crf_marginals(unary, pairwise), expected, rtol=1e-6)


def test_compute_predictability_matches_leave_one_out_ridge():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3))
    columns = [FactorizedColumn(x) for x in (X[:, 0] + X[:, 1], *X.T)]
    y, *ranks = (column.compute_rank_scores() * np.sqrt(80) / 2 for column in columns)
    ridge = RidgeCV([2.0], store_cv_results=True).fit(np.column_stack([*ranks, *np.abs(ranks)]), y)
    gains = compute_predictability(columns)[:, 0]
    assert gains[0] == pytest.approx(1 - ridge.cv_results_.mean() / y.var()) and gains[3] < 0.04


def test_resample_tables_draws_disjoint_rows():
    settings = {"seed": 0, "cells": 5, "resamples": 2**15}
    samples = list(resample_tables([generate_labelled_table(0)], settings))
    values = np.concatenate([table.sample.columns[0] for table in samples])
    assert len(samples) == 3 and len(set(values)) == 15


def test_discover_tasks_uses_plugin_labeller_without_fit(register_components, sales_table):
    def score_by_name(sample):
        return [[0, 0, 1, 0] if name == "temperature" else [0, 0, 0, 1] for name in sample.names]

    register_components(task_labellers=[TaskLabeller("custom", lambda _: score_by_name)])
    discovery = covey.discover_tasks(sales_table, labeller="custom", clustering=False)
    assert [frame.target for frame in discovery.frames] == ["temperature"]


@pytest.mark.parametrize(
    "load",
    [lambda _: lambda sample: [1], lambda _: lambda sample: 1 / 0, lambda _: 1 / 0],
    ids=["scorer_returns_wrong_shape", "scorer_raises", "load_raises"],
)
def test_discover_tasks_names_failing_labeller(register_components, sales_table, load):
    register_components(task_labellers=[TaskLabeller("faulty", load)])
    with pytest.raises(PluginError, match="'faulty' failed"):
        covey.discover_tasks(sales_table, labeller="faulty")


def test_discover_tasks_rejects_labeller_without_weights(sales_table):
    with pytest.raises(InputError, match="covey labeller"):
        covey.discover_tasks(sales_table, labeller="sato")


@pytest.mark.parametrize("fit", [lambda tables, settings: 1 / 0, lambda tables, settings: None])
def test_fit_labeller_names_labeller_whose_fit_fails(fit):
    with pytest.raises(PluginError, match="'faulty' failed"):
        fit_labeller(TaskLabeller("faulty", lambda _: None, fit), [generate_labelled_table(0)])


def test_loaded_labeller_rejects_incomplete_artifact():
    with pytest.raises(InputError, match="lack 'settings'"):
        LoadedLabeller(default_registry().task_labellers["sato"], Bundle())


@pytest.mark.parametrize("overrides", [{"epoch": 3}, {"epochs": "many"}, {"cells": 0}])
def test_resolve_settings_rejects_invalid_overrides(overrides):
    with pytest.raises(InputError, match="setting"):
        resolve_settings(default_registry().task_labellers["sato"], overrides)


def test_embedded_labeller_reproduces_task_discovery_thesis_stock_example():
    rows = [
        ["2000-05-05", 1.827, 1.964, 1.802, 1.919, 1.763],
        ["2004-02-03", 1.879, 1.912, 1.853, 1.877, 1.725],
        ["2004-07-07", 1.53, 1.562, 1.511, 1.518, 1.395],
    ]
    table = pd.DataFrame(rows, columns=["Date", "Open", "High", "Low", "Close", "Adj. Close"])
    expected = ["entity"] + 5 * ["target_regression"]
    assert list(covey.discover_tasks(table).labels.values()) == expected
