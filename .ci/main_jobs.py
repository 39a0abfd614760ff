"""Run covey's main jobs in the current directory, with a base installation.

A deprecation warning that covey's own code causes is an error.
"""

import sys
import warnings
from importlib.metadata import version
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score

import covey
from covey.cli import main
from covey.errors import PluginWarning


def run_command(command_line):
    result = CliRunner().invoke(main, command_line.split(), catch_exceptions=False)
    assert result.exit_code == 0 and "was skipped" not in result.output, result.output


extras = [name for name in ("torch", "lightgbm", "autogluon", "ray") if find_spec(name)]
assert not extras, f"the base installation includes {extras}"
assert files("covey").joinpath("py.typed").is_file(), "py.typed is missing"
sys.warnoptions.append("default")  # Without an option, the commands silence other libraries.
for category in (DeprecationWarning, PendingDeprecationWarning, FutureWarning):
    warnings.filterwarnings("error", category=category, module=r"covey\b")
warnings.simplefilter("error", PluginWarning)

wine = load_wine(as_frame=True)
wine.data.to_csv("wine.csv", index=False)
run_command("cluster wine.csv -o out.xlsx --report page.html --save model.covey")
run_command("predict model.covey out.xlsx -o again.parquet")
rows = pd.read_parquet("again.parquet")
assert rows["cluster"].tolist() == rows["cluster_2"].tolist(), "predict disagrees with the fit"
assert "<svg" in Path("page.html").read_text(encoding="utf-8"), "the page has no figure"
agreement = adjusted_rand_score(wine.target, rows["cluster"])
assert agreement >= 0.8, f"wine is clustered with an ARI of only {agreement:.2f}"

rng, classes = np.random.default_rng(0), np.arange(2400) % 3
orders = pd.DataFrame(
    {
        "customer": [f"C{number:03}" for number in rng.integers(100, size=2400) * 3 + classes],
        "day": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(400, size=2400), "D"),
        "amount": [f"${value:,.2f}" for value in rng.normal(900 + 800 * classes, 60)],
        "items": np.where(rng.random(2400) < 0.05, np.nan, rng.poisson(2 + 9 * classes)),
        "channel": np.array(["web", "shop", "phone"])[classes],
    }
)
orders.to_csv("orders.csv", index=False, sep=";")
run_command("cluster orders.csv -o orders.out.csv --preset fast --profiles profiles.csv --json")
run_command("cluster wine.csv -o tuned.csv --no-report --strategy thesis --budget 8")
run_command("tasks orders.csv --json")
run_command("corpus generate -o corpus --count 6")
run_command("compare algorithms corpus --only kmeans --only dbscan --jobs 2 --cache cache")
assert np.isfinite(list(covey.score(wine.data, wine.target).values())).all()
assert covey.AutoCluster(preset="fast").fit(orders).predict_proba(orders).shape[0] == len(orders)

versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "pandas", "scikit-learn"))
print(f"The main jobs pass on Python {sys.version.split()[0]} with {versions}.")
