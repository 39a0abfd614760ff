"""Each encoded kind through ``covey cluster``, the page, a saved model and ``predict``."""

import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import adjusted_rand_score

import covey
from covey.cli import main
from covey.tables import read_table

ROW_COUNT = 160
TRUE_LABELS = np.arange(ROW_COUNT) % 2
SECRET = "Zeppelin"


def generate_ratings(rng):
    scale = np.array(["1 - Very poor", "2 - Poor", "3 - Fair", "4 - Good", "5 - Excellent"])
    codes = rng.normal(0.7 + 2.6 * TRUE_LABELS[:, None], 0.6, (ROW_COUNT, 5)).round().clip(0, 4)
    frame = pd.DataFrame(scale[codes.astype(int)]).add_prefix("Q")
    frame.iloc[:2, 0] = "Don't know", f"4 - {SECRET}"
    return frame


def generate_selections(rng):
    options = np.array(["Bus", "Tram", "Train", "Walk", "Car", "Van", "Taxi", "Moped"])
    mask = rng.random((ROW_COUNT, 8)) < np.where(
        np.arange(8) // 4 == TRUE_LABELS[:, None], 0.8, 0.03
    )
    answers = [", ".join(options[row]) for row in mask]
    answers[0] += f", {SECRET}"
    return pd.DataFrame({"transport": answers, "age": rng.integers(18, 70, ROW_COUNT)})


def generate_dummies(rng):
    frame = pd.DataFrame(rng.normal(6 * TRUE_LABELS[:, None], 1, (ROW_COUNT, 2))).add_prefix("x")
    return pd.get_dummies(frame.assign(plan=rng.choice(list("abcd"), ROW_COUNT)), drop_first=True)


def generate_counts(rng):
    rates = rng.lognormal(0, 1, 40) * np.where(rng.random((2, 40)) < 0.2, 5, 1)
    counts = rng.poisson(rates[TRUE_LABELS] * rng.lognormal(0.5, 0.8, (ROW_COUNT, 1)))
    return pd.DataFrame(counts).add_prefix("gene_")


def generate_times(rng):
    minutes = rng.normal(720 * TRUE_LABELS, 45).astype(int) % 1440
    return pd.DataFrame({"start": [f"{m // 60:02d}:{m % 60:02d}" for m in minutes]})


def generate_positions(rng):
    longitudes = rng.normal(180, 1, ROW_COUNT)
    frame = pd.DataFrame({"lat": rng.normal(-30 + 15 * TRUE_LABELS, 1)})
    frame["lon"] = (longitudes + 180) % 360 - 180
    frame.iloc[0] = 0
    return frame


def run_command(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("generate_table", "name_pattern", "rule_pattern"),
    [
        (generate_ratings, r"(High|Low) Q\d", r"Q\d is \d - .* to 5 - Excellent"),
        (generate_selections, r"transport: \w+( \w+)?, ", r"transport includes \w+"),
        (generate_dummies, r"(High|Low) x\d", r"x\d is"),
        (generate_counts, r"gene_\d+", r"gene_\d+ is"),
        (
            generate_times,
            r"start around (23:5|00:0|11:5|12:0)\d",
            r"start is \d\d:\d\d to \d\d:\d\d",
        ),
        (generate_positions, r"lat around −(29|30|14|15)", r"lat is −2\d"),
    ],
)
def test_encoded_table_is_clustered_described_saved_and_predicted(
    generate_table, name_pattern, rule_pattern, tmp_path
):
    source, model, page = (tmp_path / name for name in ("in.csv", "model.covey", "page.html"))
    frame = generate_table(np.random.default_rng(0))
    frame.to_csv(source, index=False, sep=";", decimal=",")
    options = "--save", model, "--report", page, "--jobs", 1
    summary = run_command("cluster", source, "-o", tmp_path / "fitted.csv", *options)
    labels = read_table(tmp_path / "fitted.csv").frame["cluster"].to_numpy(dtype=int)
    assert adjusted_rand_score(TRUE_LABELS, labels) > 0.9 and summary["verdict"] != "none"
    assert all(re.search(name_pattern, segment["name"]) for segment in summary["segments"])
    assert any(re.search(rule_pattern, item["rule"]["text"]) for item in summary["segments"])
    assert all(record["importance"] is not None for record in summary["column_details"])
    with zipfile.ZipFile(model) as archive:
        assert SECRET not in archive.read("covey.json").decode() + page.read_text("utf-8")

    frame.iloc[:, ::-1].to_csv(source, index=False)
    run_command("predict", model, source, "-o", tmp_path / "predicted.csv")
    assert np.array_equal(pd.read_csv(tmp_path / "predicted.csv")["cluster"], labels)
    loaded = covey.AutoCluster.load(model)
    assert [loaded.predict(frame.iloc[[row]])[0] for row in (2, 3)] == labels[2:4].tolist()


def test_page_map_has_north_up_and_east_right(tmp_path):
    centres = np.array([[-30, 175], [-15, 175], [-30, -170]])[np.arange(150) % 3]
    frame = pd.DataFrame(np.random.default_rng(0).normal(centres, 0.5), columns=["lat", "lon"])
    model = covey.AutoCluster(k=3, preset="fast").fit(frame)
    model.report(tmp_path / "page.html")
    pattern = r'<text x="(\d+)" y="(\d+)" dy="0.35em">(\d)</text>'
    matches = re.findall(pattern, (tmp_path / "page.html").read_text("utf-8"))
    pixels = {int(label): np.array([int(x), int(y)]) for x, y, label in matches}
    origin, north, east = (pixels[label] for label in model.labels_[:3])
    assert np.array_equal(np.round((north - origin) / 350), [0, -1])
    assert np.array_equal(np.round((east - origin) / 350), [1, 0])


def test_uniform_angles_have_no_structure():
    frame = pd.DataFrame({"angle": np.random.default_rng(0).uniform(0, 360, 400)})
    assert covey.AutoCluster().fit(frame).verdict_ == "none"
