import json
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

import covey
from covey.export import build_query
from covey.export.dialects import get_dialect
from covey.export.expressions import generate_sql
from covey.export.parsing import ColumnReader
from covey.export.program import Program
from covey.geometry import Partition, Workspace
from covey.model.assignment import fit_assigner
from covey.model.fitted_view import FittedView
from covey.registry import default_registry
from covey.tables import infer_schema

pytestmark = pytest.mark.filterwarnings("ignore::covey.errors.CoveyWarning")
ENGINES = runpy.run_path(str(Path(__file__).with_name("sql_engines.py")))
DIALECTS = ["sqlite", "duckdb", "postgres", "spark", "bigquery", "snowflake"]
AWKWARD_NAME = "x\"; DROP TABLE input; -- */ 'é\\"


@pytest.fixture(scope="module", params=DIALECTS[:3])
def engine(request):
    """Return a dialect, and a function of a table and a query."""
    if request.param != "postgres":
        yield request.param, ENGINES[f"run_{request.param}"]
    elif ENGINES["find_postgres_programs"]() is None:
        pytest.skip("PostgreSQL is not installed")
    else:
        with ENGINES["start_postgres"]() as run_query:
            yield request.param, run_query


@pytest.fixture(scope="module")
def damaged_rows(generate_customers):
    """Return new rows with missing, mistyped and unseen values."""
    rows, rng = generate_customers(400, 1), np.random.default_rng(0)
    for name in ("spend", "tenure", "visits", "joined", "plan"):
        rows[name] = rows[name].mask(rng.random(400) < 0.25)
    rows.loc[:15, "tenure"] *= 1000
    rows.loc[10:30, "visits"] = -5000
    rows.loc[40:50, "plan"], rows.loc[50:60, "plan"] = "gold", " PLUS "
    return rows


def assert_same_labels(engine, model, rows):
    dialect, run_query = engine
    labels = run_query(rows, build_query(model, dialect, "input"))["cluster"]
    expected = model.assigner.assign_clusters(model.parse_features(rows)).labels
    assert np.mean(labels == expected) >= 0.995


def test_to_sql_returns_rows_with_edited_clusters_and_names(engine, model, damaged_rows):
    dialect, run_query = engine
    model.merge([1, 2]).split(0).rename({1: AWKWARD_NAME})
    rows = damaged_rows.assign(extra=1)
    result = run_query(rows, model.to_sql(dialect))
    assert list(result) == [*rows, "cluster", "cluster_name"]
    assert result["customer_id"].tolist() == rows["customer_id"].tolist()
    expected = model.assign(rows)[["cluster", "cluster_name"]]
    assert (result[list(expected)] == expected).all(axis=1).mean() >= 0.995


@pytest.mark.parametrize("view_name", ["ranks", "relevant", "components", "cosine", "thesis"])
def test_build_query_expresses_view(engine, model, customers, damaged_rows, view_name):
    fitted, views = model.model_, default_registry().views
    features = fitted.parse_features(customers)
    state = views["standard" if view_name == "cosine" else view_name].fit(features)
    view = FittedView(view_name, state)
    partition = Partition(Workspace(view.transform_features(features)), model.labels_)
    assigner = fit_assigner(partition, features, view, fitted.assigner.outlier_bounds)
    assert_same_labels(engine, replace(fitted, assigner=assigner), damaged_rows)


def test_build_query_accepts_over_a_thousand_prototypes(engine, model, damaged_rows):
    assigner = model.model_.assigner
    prototypes = assigner.prototypes
    points = np.random.default_rng(0).normal(0, 0.3, (1200, len(prototypes.origin)))
    arrays = {"points": points.astype(np.float32), "offsets": np.zeros(1200, np.float32)}
    prototypes = replace(prototypes, labels=np.arange(1200) % 4, centre_count=1200, **arrays)
    fitted = replace(model.model_, assigner=replace(assigner, prototypes=prototypes))
    assert_same_labels(engine, fitted, damaged_rows[:100])


@pytest.mark.parametrize(
    "values",
    [
        ["$1,200.50", "$3", "($4.25)", "n/a", " $5 ", "-$2", "USD 7"],
        ["1.200,5", "3,25", "1.000", "-0,5", "", "12"],
        ["31%", "4.5%", "100%", None],
        ["$1.5k", "$20", "$3M", "$7k"],
        ["3 years", "1 year", "10 years"],
        ["<5", "7.5", "1e3", "inf", "NaN", "12,000"],
        ["1:15 PM", "12:30 AM", "23:59:30", "08:05"],
        ["31/01/2024", "01/02/2024", "29/02/2000", "5 Mar 1999", "9999-12-31", "n/a"],
        ["01/31/24", "02/01/24", "Oct 5, 2021", "12/12/99"],
        ["2024-01-31T10:30:00Z", "2023-06-01 23:00:00+05:30", "2023-06-01 01:00-08:00", "2020-03"],
        pd.to_datetime(["2024-01-31 10:30", "1969-03-01 00:00", None]),
        [True, False, True],
        ["Yes", "no", "YES", "Yes.", None],
        ["AA", "Aa", "aa"],
        ["École", "ÉCOLE", "École", AWKWARD_NAME, "100%"],
        [*range(20), -999, -999],
    ],
    ids=lambda values: str(values[0]),
)
def test_column_reader_agrees_with_schema(engine, values):
    dialect, run_query = engine
    table = pd.DataFrame({AWKWARD_NAME: list(values) * 5, "other": 0})
    schema = infer_schema(table, ignore=["other"])
    program = Program(get_dialect(dialect), schema.names)
    value = ColumnReader(program, ()).read_column(schema[AWKWARD_NAME])
    query = generate_sql(program.build_select(exp.table_("input"), value, "value"), dialect)
    expected = schema.extract_features(table).values[:, 0]
    np.testing.assert_allclose(run_query(table, query)["value"].astype(float), expected, atol=1e-6)


def test_to_sql_gives_no_cluster_for_date_that_only_predict_reads(engine, model, customers):
    dialect, run_query = engine
    rows = customers[:2].assign(joined=["5 février 2021", "unknown"])
    assert run_query(rows, model.to_sql(dialect))["cluster"].isna().tolist() == [True, False]


def test_to_sql_aggregates_log(engine):
    rng, (dialect, run_query) = np.random.default_rng(0), engine
    keys = np.repeat(np.arange(120), np.where(np.arange(120) % 2, 3, 9))
    days = pd.to_timedelta(rng.integers(0, 365, len(keys)) // (1 + keys % 2), "D")
    columns = {
        "customer_id": keys,
        "date": (pd.Timestamp("2023-01-01") + days).strftime("%Y-%m-%d"),
        "amount": rng.lognormal(2 + keys % 3).round(2),
        "channel": rng.choice(["web", "shop", "phone"], len(keys)),
        "region": np.array(["north", "south"])[keys % 2],
    }
    model = covey.AutoCluster(by="customer_id", k=4, preset="fast").fit(
        log := pd.DataFrame(columns)
    )
    result = run_query(log, model.to_sql(dialect)).sort_values("customer_id")
    assert result["cluster"].tolist() == model.labels_.tolist()
    statistics = model.entities_.select_dtypes("number")
    np.testing.assert_allclose(result[list(statistics)].astype(float), statistics)


@pytest.fixture(scope="module")
def survey():
    rng, group = np.random.default_rng(0), np.arange(360) % 3
    scale = np.array(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"])
    options = np.array(["Red wine", "Tea", "Café", "Beer"])
    minutes = (rng.normal(group * 480, 60) % 1440).astype(int)
    columns = {
        "rating": scale[(2 * group + rng.integers(-1, 2, 360)).clip(0, 4)],
        "time": [f"{minute // 60:02}:{minute % 60:02}" for minute in minutes],
        "drinks": [
            "; ".join(options[rng.random(4) < np.roll([0.9, 0.4, 0.2, 0.2], i)]) for i in group
        ],
        "lat": rng.normal(40 + 3 * group, 1.5),
        "lon": rng.normal(-3 + 4 * (group == 1), 1.5),
    }
    colours = pd.Series(np.array(list("rgb"))[(group + (rng.random(360) < 0.3)) % 3])
    table = pd.DataFrame(columns).join(pd.get_dummies(colours, prefix="colour"))
    return table, covey.AutoCluster(k=8, preset="fast").fit(table)


def test_to_sql_expresses_built_in_encoders(engine, survey):
    (table, model), (dialect, run_query) = survey, engine
    assert len({block.encoder for block in model.model_.schema.blocks}) == 5
    rows = table.mask(np.random.default_rng(0).random(table.shape) < 0.1)
    assert_same_labels(engine, model.model_, pd.concat([table, rows]).convert_dtypes())
    agreement = np.mean(
        run_query(table, model.to_sql(dialect, rules=True))["cluster"] == model.labels_
    )
    assert agreement == pytest.approx(model.summary()["rule_agreement"])


def test_to_sql_expresses_vector_columns_and_refuses_lists():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(90, 3)) + 4 * np.eye(3)[np.arange(90) % 3]
    table = pd.DataFrame(values, columns=["a", "b", "c"])
    model = covey.AutoCluster(k=3, preset="fast", roles=dict.fromkeys(table, "vector")).fit(table)
    assert_same_labels(("sqlite", ENGINES["run_sqlite"]), model.model_, table)
    with pytest.raises(covey.InputError, match="does not store"):
        model.to_sql("sqlite", rules=True)
    with pytest.raises(covey.InputError, match="cannot express the vector column 'v'"):
        covey.AutoCluster(k=3, preset="fast").fit(pd.DataFrame({"v": list(values)})).to_sql(
            "sqlite"
        )


def test_to_sql_applies_column_weights(customers, damaged_rows):
    model = covey.AutoCluster(k=4, preset="fast", column_weights={"noise": 5}).fit(customers[:200])
    assert_same_labels(("sqlite", ENGINES["run_sqlite"]), model.model_, damaged_rows)


def test_check_drift_names_encoded_column_once(survey):
    table, model = survey
    assert not model.check_drift(table[::2]).has_drift
    report = model.check_drift(table.assign(time=None, lat=table["lat"] + 9))
    assert [item.column for item in report.findings if item.column] == ["time", "location"]


def test_build_query_refuses_unknown_encoder_with_reason(survey):
    fitted = survey[1].model_
    blocks = (replace(fitted.schema.blocks[0], encoder="document"), *fitted.schema.blocks[1:])
    with pytest.raises(covey.InputError, match="cannot express the document column"):
        build_query(replace(fitted, schema=replace(fitted.schema, blocks=blocks)), "duckdb", "t")


def test_rules_cover_every_row_once_with_stated_agreement(engine, model, customers, damaged_rows):
    dialect, run_query = engine
    query = model.to_sql(dialect, rules=True)
    agreement = np.mean(run_query(customers, query)["cluster"] == model.labels_)
    assert agreement == pytest.approx(model.summary()["rule_agreement"]) and agreement > 0.95
    assert f"on {agreement:.1%} of the fitted rows" in query
    tree = sqlglot.parse_one(query, dialect=dialect)
    case = next(
        x for x in tree.find_all(exp.Case) if len(x.args["ifs"]) >= 4 and not x.args.get("default")
    )
    terms = [f"CASE WHEN {item.this.sql(dialect)} THEN 1 ELSE 0 END" for item in case.args["ifs"]]
    case.replace(sqlglot.parse_one(" + ".join(terms), dialect=dialect))
    assert (run_query(damaged_rows, tree.sql(dialect))["cluster"] == 1).all()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_to_sql_parses_as_one_select_in_which_names_stay_text(model, dialect):
    for rules in (False, True):
        query = model.rename({0: AWKWARD_NAME}).to_sql(dialect, f"crm.{AWKWARD_NAME}", rules=rules)
        (tree,) = sqlglot.parse(query, dialect=dialect)
        assert isinstance(tree, exp.Select)
        assert AWKWARD_NAME in {literal.name for literal in tree.find_all(exp.Literal)}
        assert ("crm", AWKWARD_NAME) in {(x.db, x.name) for x in tree.find_all(exp.Table)}


def test_to_sql_names_no_rare_level(customers):
    table = customers[:200].assign(plan=["secret"] * 3 + customers["plan"][3:200].tolist())
    assert "secret" not in covey.AutoCluster(k=2, preset="fast").fit(table).to_sql("sqlite")


def test_build_query_refuses_unknown_view_with_reason(model):
    assigner = replace(model.model_.assigner, view=FittedView("diffusion_map", {}))
    with pytest.raises(covey.InputError, match="cannot express the view 'diffusion_map'"):
        build_query(replace(model.model_, assigner=assigner), "sqlite", "input")


def test_export_command_prints_query_of_saved_model(run_covey, model):
    assert run_covey("export", "m.covey", "--sql", "duckdb").stdout == model.to_sql("duckdb") + "\n"
    result = run_covey("export", "m.covey", "--sql", "spark", "--rules", "-o", "q.sql", "--json")
    assert json.loads(result.stdout)["agreement"] == model.summary()["rule_agreement"]
    assert Path("q.sql").read_text() == model.to_sql("spark", rules=True) + "\n"
    result = run_covey("export", "m.covey", "--sql", "oracle")
    assert result.exit_code == 2 and "choose from sqlite" in result.stderr
