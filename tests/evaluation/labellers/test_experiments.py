import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import f1_score

import covey
from covey.cli import main
from covey.errors import InputError, PluginWarning
from covey.evaluation.labellers import compare_labellers
from covey.evaluation.labellers.cross_validation import Fold, evaluate_labeller, split_by_family
from covey.orchestrator.offline.labellers.corpus import read_labelled_tables
from covey.plugins import Bundle, TaskLabeller
from covey.plugins.labelling import LABELS

LABEL_BY_NAME = dict(zip(("key", "kind", "size", "rest"), LABELS, strict=True))


def fit_lookup(tables, settings):
    """Store the label of each column name if the setting ``on`` is true."""
    pairs = (
        pair for table in tables for pair in zip(table.sample.names, table.labels, strict=True)
    )
    return Bundle({name: LABELS.index(label) for name, label in pairs if settings["on"]})


def load_lookup(weights):
    return lambda sample: np.eye(4)[[weights.meta.get(name, 3) for name in sample.names]]


LOOKUP_LABELLER = TaskLabeller(
    "by_name", load_lookup, fit_lookup, settings={"on": False}, space={"on": [True]}
)


@pytest.fixture(scope="module")
def corpus_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("labelled")
    (directory / "tables").mkdir()
    records = [{"id": f"t{i}", "family": f"f{i // 2}", "labels": LABEL_BY_NAME} for i in range(16)]
    lines = "\n".join(map(json.dumps, records))
    (directory / "labels.jsonl").write_text(lines, encoding="utf-8-sig")
    for index in range(16):
        values = np.random.default_rng(index).normal(size=(20, 4))
        table = pd.DataFrame(values, columns=[*LABEL_BY_NAME])
        table.to_csv(directory / f"tables/t{index}.csv", index=False)
    return directory


@pytest.fixture(scope="module")
def labelled_tables(corpus_directory):
    return read_labelled_tables(corpus_directory)


def test_split_by_family_keeps_train_and_test_families_disjoint(labelled_tables):
    folds = split_by_family(labelled_tables, 4, 0)
    assert sum(len(fold.test) for fold in folds) == 16
    for fold in folds:
        assert not {table.family for table in fold.train} & {table.family for table in fold.test}


def test_split_by_family_assigns_equal_families_in_seeded_order(labelled_tables):
    expected = [f"f{index}" for index in np.random.default_rng(3).permutation(8)]
    assert [fold.test[0].family for fold in split_by_family(labelled_tables, 8, 3)] == expected


def test_evaluate_labeller_macro_f1_matches_scikit_learn(labelled_tables):
    scores = evaluate_labeller(LOOKUP_LABELLER, [Fold(labelled_tables, labelled_tables)], {})
    expected = f1_score([0, 1, 2, 3], [3] * 4, average="macro", zero_division=0)
    assert scores["macro_f1"] == pytest.approx(expected)


def test_compare_labellers_masks_inputs_and_tests_tuned_settings(
    corpus_directory, register_components
):
    enabled = TaskLabeller("enabled", load_lookup, fit_lookup, settings={"on": True})
    broken = TaskLabeller("broken", load_lookup, lambda tables, settings: 1 / 0)
    register_components(task_labellers=[LOOKUP_LABELLER, enabled, broken])
    with pytest.warns(PluginWarning, match="broken"):
        results = compare_labellers(corpus_directory, labellers=["by_name", "enabled", "broken"])
    scores = results.set_index(["labeller", "experiment", "variant"])["macro_f1"].sort_index()
    assert set(results["experiment"]) == {"E1", "E2", "E3", "E4", "E5"}
    is_perfect = {name: f1 == 1 for name, f1 in scores["enabled", "E1"].items() if "+" not in name}
    assert is_perfect == {"cells": False, "names": True, "context": False}
    assert scores["by_name", "E4", "defaults"] < scores["by_name", "E5", "on=True"] == 1


def test_labeller_command_stores_weights_that_discovery_loads(
    corpus_directory, register_components, tmp_path
):
    register_components(task_labellers=[LOOKUP_LABELLER])
    arguments = ["labeller", str(corpus_directory), "-o", str(tmp_path), "--labeller", "by_name"]
    result = CliRunner().invoke(main, [*arguments, "--set", "on=true", "--folds", "2", "--json"])
    assert json.loads(result.stdout)["macro_f1"] == 1
    labels = covey.discover_tasks(
        corpus_directory / "tables/t0.csv", labeller="by_name", knowledge=tmp_path, clustering=False
    ).labels
    assert (labels["key"], labels["size"]) == ("entity", "target_regression")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{", "Line 1 .* cannot be read"),
        ('{"id": "t", "labels": {"a": "goal"}}', "'goal' is not a label"),
        ('{"id": "t", "labels": {}}', "does not exist"),
    ],
)
def test_read_labelled_tables_reports_invalid_line(tmp_path, line, message):
    (tmp_path / "labels.jsonl").write_text(line)
    with pytest.raises(InputError, match=message):
        read_labelled_tables(tmp_path)


def test_compare_repeats_labeller_experiments_on_new_splits(corpus_directory, register_components):
    constant = TaskLabeller("constant", load_lookup, fit_lookup, settings={"on": False})
    register_components(task_labellers=[LOOKUP_LABELLER, constant])
    results = covey.compare("labellers", corpus_directory, only=["by_name", "constant"], seeds=2)
    assert results.attrs["per_table"].groupby("seed")["table"].agg(frozenset).nunique() == 2
    pair = results.attrs["pairwise"].iloc[0]
    assert (pair["first"], pair["gain"]) == ("by_name", 0.75)
    assert results.query("experiment == 'E5'")["macro_f1"].tolist() == pytest.approx([1, 0.1])
