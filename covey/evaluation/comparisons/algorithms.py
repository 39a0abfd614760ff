"""Comparison of algorithms by the best ARI of their exhaustive searches."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from covey.evaluation.comparisons.cross_validation import CrossValidation, select_components
from covey.evaluation.comparisons.inference import create_scores
from covey.evaluation.comparisons.result import Chart, ComparisonResult
from covey.evaluation.comparisons.statistics import compute_group_means, summarize_metrics
from covey.orchestrator.offline.results import FAILED_ARI, CorpusResults
from covey.plugins.extraction import compute_ranks

_NOTES = (
    "ari: the best over the algorithm's whole grid, chosen with the labels, so a larger grid has "
    "an advantage. A failure counts as 0. wins: the tables on which none did better.",
    "gain and p: ari less that of the leading algorithm, and a paired test.",
)


def compare_algorithms(cv: CrossValidation, only: Sequence[str] = ()) -> ComparisonResult:
    """Compare the searched algorithms, or those in ``only``, against the best of them.

    Nothing is learned, so there are no folds. With a corpus, each seed repeats the search.
    """
    names = select_components(cv.results.algorithms, only)
    searches = dict(_repeat_search(cv))
    best_ari = pd.concat(searches, names=["seed"]).reset_index("seed")
    seeds, best_ari = best_ari["seed"], best_ari[names]
    ranks = pd.DataFrame(compute_ranks(best_ari.to_numpy()), best_ari.index, best_ari.columns)
    ari = best_ari.replace(FAILED_ARI, 0.0)
    mean_ranks = compute_ranks(best_ari.groupby(level=0, sort=False).mean().to_numpy())
    is_winner = pd.DataFrame(
        mean_ranks == mean_ranks.min(axis=1, keepdims=True), ari.index.unique(), names
    )
    names = sorted(names, key=lambda name: -compute_group_means(ari[name], cv.groups).mean())
    rows = {
        name: pd.DataFrame(
            {"algorithm": name, "seed": seeds, "ari": ari[name], "rank": ranks[name]}
        )
        for name in names
    }
    records = []
    for name in names:
        record = summarize_metrics(rows[name], rows[names[0]], ("ari", "rank"), cv.groups)
        failed_tables = best_ari.index[best_ari[name] == FAILED_ARI]
        record |= {"wins": is_winner[name].sum(), "failures": failed_tables.nunique()}
        if cv.split == "thesis":
            win_counts = is_winner[name].groupby(cv.table_metadata["thesis_split"]).sum()
            record |= win_counts.add_prefix("wins_").to_dict()
        if isinstance(cv.results, CorpusResults):
            record |= _summarize_search_cost(cv.results, name)
        records.append({"algorithm": name, **record})

    table = pd.DataFrame(records)
    per_table = pd.concat(rows.values())
    charts = [
        Chart("bars", "Mean best ARI", table, "algorithm", "ari"),
        Chart("bars", "Tables won", table, "algorithm", "wins"),
        Chart("boxes", "Best ARI of each table", per_table, "algorithm", "ari"),
    ]
    summary = table.drop(columns=["gain_low", "gain_high", "ari_sd_seeds"]).set_axis(names)
    scores = create_scores(per_table, "algorithm", "ari", names[0])
    return ComparisonResult("algorithms", table, summary, per_table, scores, _NOTES, charts)


def _repeat_search(cv: CrossValidation) -> Iterator[tuple[int, pd.DataFrame]]:
    """Yield each seed with the best ARI of its search, on the tables of ``cv.best_ari``."""
    yield cv.seeds[0], cv.best_ari
    if isinstance(cv.results, CorpusResults):
        for seed in cv.seeds[1:]:
            executor = replace(cv.results.executor, context=replace(cv.context, seed=seed))
            executor.failures = cv.results.executor.failures
            entries = cv.results.get_entries(cv.best_ari.index)
            best_ari = CorpusResults(executor, entries, cv.results.algorithms).best_ari
            yield seed, best_ari.reindex(cv.best_ari.index, fill_value=FAILED_ARI)


def _summarize_search_cost(results: CorpusResults, algorithm: str) -> dict[str, float]:
    """Return the grid size and the mean CPU time; nothing if every search failed."""
    searches = [row[algorithm] for row in results.get_search_results().values() if algorithm in row]
    if not searches:
        return {}
    seconds = sum(search.seconds for search in searches) / len(searches)
    return {"configurations": len(searches[0].ari), "seconds": seconds}
