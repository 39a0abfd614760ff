"""Evaluation of the ARI regressors that guide tuning, as in the clustering thesis."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from covey.evaluation.comparisons.cross_validation import TableSplit
from covey.evaluation.comparisons.result import Chart
from covey.evaluation.comparisons.statistics import compute_group_means, estimate_gain
from covey.orchestrator.offline import regressor
from covey.orchestrator.offline.jobs import Artifacts
from covey.orchestrator.offline.results import CorpusResults
from covey.orchestrator.online.tuning.regressor import ARIRegressor, get_regressor_artifact_name

_ARI_BIN_EDGES = np.linspace(-0.2, 1, 25)


def compute_regressor_errors(
    results: CorpusResults, fold: TableSplit, regressors: Artifacts
) -> Iterator[dict[str, Any]]:
    """Yield the MAE of a regressor, and that of the median training ARI, on each test table.

    A regressor is tested, and the median is taken, only on tables where its algorithm is the best.
    """
    searches = results.get_search_results(with_indices=True)
    winners = results.best_ari.idxmax(axis=1)
    for algorithm, tables in winners[fold.test].groupby(winners).groups.items():
        if (bundle := regressors.get(get_regressor_artifact_name(algorithm))) is None:
            continue
        rows = {table: searches[table] for table in fold.train if algorithm in searches[table]}
        winning_rows = [row for table, row in rows.items() if winners[table] == algorithm]
        frames = [row[algorithm].sampled_partitions for row in winning_rows or rows.values()]
        model, median = ARIRegressor(bundle), regressor.build_examples(frames)["ari"].median()
        for table in tables:
            # The first partition was selected by its ARI. The others are an unbiased sample.
            examples = regressor.build_examples([searches[table][algorithm].sampled_partitions[1:]])
            if len(ari := examples["ari"]):
                predicted = model.predict(examples[model.index_names].to_numpy())
                errors = {"mae": (ari - predicted).abs(), "constant_mae": (ari - median).abs()}
                yield {"table": table, "algorithm": algorithm, **pd.DataFrame(errors).mean()}


def summarize_regressor_errors(
    rows: Sequence[Mapping[str, Any]], groups: pd.Series
) -> pd.DataFrame:
    """Average the output of ``compute_regressor_errors``, and test it against the median's."""
    errors = pd.DataFrame(rows, columns=["table", "algorithm", "mae", "constant_mae"])
    return pd.DataFrame(
        {"algorithm": algorithm, "tables": frame.index.nunique()}
        | {key: compute_group_means(frame[key], groups).mean() for key in ("mae", "constant_mae")}
        | estimate_gain(frame["constant_mae"], frame["mae"], groups)
        for algorithm, frame in errors.set_index("table").groupby("algorithm")
    )


def create_ari_density_charts(results: CorpusResults, fold: TableSplit) -> Iterator[Chart]:
    """Plot the density of each algorithm's ARI over its grid, on the tables that it wins."""
    searches, winners = results.get_search_results(), results.best_ari.idxmax(axis=1)
    centres = (_ARI_BIN_EDGES[1:] + _ARI_BIN_EDGES[:-1]) / 2
    for algorithm in results.algorithms:
        frames = []
        for subset, tables in (("training", fold.train), ("test", fold.test)):
            if grids := [searches[t][algorithm].ari for t in tables if winners[t] == algorithm]:
                ari = np.concatenate(grids).clip(_ARI_BIN_EDGES[0])
                density = np.histogram(ari, _ARI_BIN_EDGES, density=True)[0]
                frames.append(pd.DataFrame({"ARI": centres, "density": density, "tables": subset}))
        if frames:
            title = f"ARI over the grid of {algorithm}, in the first fold"
            yield Chart("lines", title, pd.concat(frames), "ARI", "density", "tables")
