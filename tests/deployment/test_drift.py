import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import covey
from covey.errors import CoveyWarning
from covey.model import load_model, save_model
from covey.model.drift_reference import fit_drift_reference
from covey.report.drift import DriftMonitor
from covey.tables import Features


def test_check_drift_accepts_unseen_rows_of_any_count(model, generate_customers):
    for seed, row_count in enumerate([1, 5, 30, 300, 5000] * 3, start=1):
        assert not model.check_drift(generate_customers(row_count, seed)).has_drift


@pytest.mark.parametrize(
    ("column", "change", "kind"),
    [
        ("tenure", lambda values: values / 12, "distribution"),
        ("spend", lambda values: values * 2, "distribution"),
        ("plan", lambda values: values.replace("plus", "basic"), "distribution"),
        ("plan", lambda values: values.replace("plus", "PLUS-2"), "missing"),
        ("visits", lambda values: values.mask(values.index % 5 == 0), "missing"),
    ],
)
def test_check_drift_names_changed_column(model, generate_customers, column, change, kind):
    rows = generate_customers(400, 1)
    report = model.check_drift(rows.assign(**{column: change(rows[column])}))
    assert (report.findings[0].kind, report.findings[0].column) == (kind, column)
    assert {item.column for item in report.findings} <= {column, None}
    assert not report.empty_columns


def test_check_drift_reports_changed_shares(model, customers):
    findings = model.check_drift(customers[model.labels_ != 3]).findings
    assert [(item.cluster, item.observed) for item in findings if item.kind == "share"] == [(3, 0)]


def test_predict_warns_of_drift(model, customers):
    with pytest.warns(CoveyWarning, match="'spend' is empty or unrecognised in 100%"):
        model.predict(customers.assign(spend=np.nan))


def test_drift_monitor_is_independent_of_chunk_size(model, customers):
    rows, saved = customers.assign(tenure=customers["tenure"] / 12), model._get_saved_model()
    monitor = DriftMonitor(saved, saved.drift_reference)
    for start in range(0, len(rows), 9):
        features = saved.parse_features(rows[start : start + 9])
        monitor.add_rows(features, saved.assigner.assign_clusters(features).labels)
    assert monitor.build_report() == model.check_drift(rows)


@pytest.mark.parametrize("row_count", [4, 7, 23, 300])
def test_drift_reference_holds_no_count_under_five_and_no_value(row_count):
    values = np.random.default_rng(0).lognormal(size=(row_count, 3))
    values[:2, 0] = np.nan
    features = Features.from_numbers(values)
    reference = fit_drift_reference(features, np.empty((0, 2), int), np.ones(3, bool))
    assert not np.isin(reference.thresholds, values).any()
    for column in range(3):
        counts = reference.event_counts[reference.columns == column]
        sizes = np.diff(counts, prepend=0, append=reference.observed_counts[column])
        assert row_count < 5 or not {*sizes, reference.missing_counts[column]} & {1, 2, 3, 4}


def test_predict_command_reports_drift_and_fails_on_request(run_covey, customers):
    command = ["predict", "m.covey", "new.csv", "-o", "out.csv", "--json"]
    customers.assign(tenure=customers["tenure"] / 12).to_csv("new.csv", index=False)
    result = run_covey(*command, "--fail-on-drift")
    assert result.exit_code == 3 and "'tenure'" in result.stderr
    assert json.loads(result.stdout)["drift"]["has_drift"] and not Path("out.csv").exists()
    result = run_covey(*command)
    assert result.exit_code == 0 and "Warning: Drift: 'tenure'" in result.stderr
    assert run_covey("predict", "m.covey", "customers.csv", "--fail-on-drift").exit_code == 0


def test_predict_command_refuses_only_important_empty_column(run_covey, customers):
    def predict_rows(rows, *options):
        rows.to_csv("new.csv", index=False)
        return run_covey("predict", "m.covey", "new.csv", "-o", "out.csv", *options)

    result = predict_rows(emptied := customers.assign(spend=None))
    assert result.exit_code == 2 and "'spend'" in result.stderr and not Path("out.csv").exists()
    assert predict_rows(emptied, "--allow-empty-columns").exit_code == 0
    assert predict_rows(emptied[:3]).exit_code == 0
    assert predict_rows(customers.assign(noise=None)).exit_code == 0


def test_model_without_reference_gains_it_from_data(run_covey):
    model, profiles = load_model("m.covey")
    save_model(replace(model, drift_reference=None, rule_set=None), profiles, "m.covey")
    assert run_covey("predict", "m.covey", "customers.csv", "--fail-on-drift").exit_code == 2
    run_covey("edit", "m.covey", "--data", "customers.csv", "-o", "m.covey")
    assert not covey.AutoCluster.load("m.covey").check_drift("customers.csv").has_drift
