"""Algorithm selection from the results on similar tables of the knowledge base."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from covey.errors import InputError
from covey.geometry.arrays import FloatArray, IntArray
from covey.orchestrator.online import extraction
from covey.orchestrator.online.scaling import preprocess_meta_features
from covey.plugins import Context, Features, Known, Params, Request, Selector
from covey.plugins.boundary import run_selector
from covey.plugins.extraction import compute_query_distances

DEFAULT_EXTRACTOR, DEFAULT_SELECTOR = "ud2v", "neighbours"

_MAX_NEIGHBOURS = 25


@dataclass(frozen=True)
class Neighbour:
    """A table of the knowledge base that is similar to the query table.

    Attributes
    ----------
    name : str
        The name of the table.
    distance : float
        The Euclidean distance between its meta-features and those of the query table, after any
        scaling.
    ari : mapping of str to float
        The best adjusted Rand index of each algorithm on the table.
    best_params : mapping of str to dict or None
        The configuration with which each algorithm reached that value.
    """

    name: str
    distance: float
    ari: Mapping[str, float]
    best_params: Mapping[str, Params | None]


@dataclass(frozen=True)
class Recommendation:
    """A ranking of the clustering algorithms for a table. ``str`` gives an explanation.

    Attributes
    ----------
    extractor, selector : str
        The components that were used.
    scores : mapping of str to float
        The selector's score of each algorithm, best first.
    neighbours : sequence of Neighbour
        The most similar tables of the knowledge base, nearest first.
    """

    extractor: str
    selector: str
    scores: Mapping[str, float]
    neighbours: Sequence[Neighbour]

    @property
    def ranking(self) -> list[str]:
        """The names of the algorithms, best first."""
        return list(self.scores)

    @property
    def algorithm(self) -> str:
        """The name of the best algorithm."""
        return self.ranking[0]

    def format_explanation(self, neighbour_count: int = 3) -> list[str]:
        """Describe the ranking, and the results on the ``neighbour_count`` nearest tables."""
        sentences = [
            f"From the {self.extractor} meta-features, the selector '{self.selector}' ranks "
            f"the algorithms: {', '.join(self.ranking)}."
        ]
        for neighbour in self.neighbours[:neighbour_count]:
            results = ", ".join(f"{name} {neighbour.ari[name]:.2f}" for name in self.ranking)
            sentences.append(
                f"On the similar table {neighbour.name} (distance {neighbour.distance:.3g}), "
                f"the best ARI was: {results}."
            )
        return sentences

    def __str__(self) -> str:
        return "\n".join(self.format_explanation())


def recommend_algorithms(
    features: Features,
    context: Context,
    *,
    extractor: str | None = None,
    selector: str | None = None,
    algorithms: Collection[str] | None = None,
    target: IntArray | None = None,
    request: Request | None = None,
    total_rows: int | None = None,
) -> Recommendation:
    """Rank the algorithms of the knowledge base for a table.

    Parameters
    ----------
    features : Features
        The table.
    context : Context
        The components and the knowledge base.
    extractor, selector : str, optional
        The components to use, as "NAME" or "NAME:VARIANT".
    algorithms : collection of str, optional
        The algorithms to rank. The default is all registered ones.
    target, request, total_rows : optional
        See ``extract_meta_features``.

    Returns
    -------
    Recommendation
    """
    extractor, selector = extractor or DEFAULT_EXTRACTOR, selector or DEFAULT_SELECTOR
    components, (name, _, variant) = context.components, extractor.partition(":")
    component = components.meta_extractors[name]
    artifact_name = extraction.get_extractor_artifact_name("meta_features", component, variant)
    datasets, stored = context.stored("datasets"), context.stored(artifact_name)
    if datasets is None or stored is None:
        raise InputError(
            f"The knowledge base has no meta-features from {extractor!r}; run 'covey learn'."
        )
    names, allowed = datasets.meta["algorithms"], algorithms or components.algorithms
    if not any(name in allowed for name in names):
        raise InputError(
            f"The knowledge base has results only for {', '.join(names)}; "
            "include one of them in algorithms, or add yours with 'covey learn'."
        )
    table_indices = {table: index for index, table in enumerate(datasets.meta["names"])}
    rows = [row for row, table in enumerate(stored.meta["tables"]) if table in table_indices]
    tables = [table_indices[stored.meta["tables"][row]] for row in rows]
    values = stored.arrays["values"][rows]
    meta_features = extraction.extract_meta_features(
        features, context, extractor, target, request, total_rows
    )
    query = np.array([list(meta_features.values())])
    if not rows or query.shape[1] != values.shape[1]:
        raise InputError(f"The stored values of {extractor!r} are stale; run 'covey learn' again.")
    values, query = preprocess_meta_features(values, query, stored.meta.get("scale", False))
    known = Known(values, datasets.arrays["ari"][tables])

    name, _, variant = selector.partition(":")
    scores = score_algorithms(components.selectors[name], variant, known, query, context.seed)[0]
    distances = compute_query_distances(known, query)[0]
    neighbours = [
        Neighbour(
            datasets.meta["names"][tables[row]],
            float(distances[row]),
            dict(zip(names, known.ari[row].tolist(), strict=True)),
            dict(zip(names, datasets.meta["best_params"][tables[row]], strict=True)),
        )
        for row in np.argsort(distances, kind="stable")[:_MAX_NEIGHBOURS]
    ]
    order = sort_algorithms(scores, known)
    ranking = {names[index]: float(scores[index]) for index in order if names[index] in allowed}
    return Recommendation(extractor, selector, ranking, neighbours)


def score_algorithms(
    selector: Selector, variant: str, known: Known, queries: FloatArray, seed: int
) -> FloatArray:
    """Return scores of shape (n_queries, n_algorithms). A ``variant`` of "" is the default one."""
    settings = selector.variants[extraction.resolve_variant(selector, variant)]
    return run_selector(selector, known, queries, settings, seed)


def sort_algorithms(scores: FloatArray, known: Known) -> IntArray:
    """Argsort ``scores`` descending on the last axis, breaking ties by mean rank in ``known``."""
    mean_ranks = np.broadcast_to(known.ranks.mean(axis=0), scores.shape)
    return np.lexsort((mean_ranks, -scores.round(9)), axis=-1)
