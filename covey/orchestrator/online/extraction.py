"""Extraction of the meta-features of a table."""

from dataclasses import replace

import numpy as np

from covey.errors import InputError
from covey.geometry.arrays import IntArray
from covey.orchestrator.online.hashing import compute_column_order, hash_rows, shuffle_rows
from covey.plugins import Context, Features, MetaExtractor, Request, Sample, Selector
from covey.plugins.boundary import describe_sample, embed_description, fit_view

# The view and the algorithms of the clustering thesis.
THESIS_VIEW = "thesis"
THESIS_ALGORITHMS = ("spectral", "agglomerative", "dbscan", "kmeans")
MAX_SAMPLE_ROWS = 1000


def extract_meta_features(
    features: Features,
    context: Context,
    extractor: str,
    target: IntArray | None = None,
    request: Request | None = None,
    total_rows: int | None = None,
) -> dict[str, float]:
    """Extract meta-features with the settings that were used to build the knowledge base.

    Parameters
    ----------
    features : Features
        The table.
    context : Context
        The components and the knowledge base.
    extractor : str
        The extractor, as "NAME" or "NAME:VARIANT".
    target : ndarray of shape (n_rows,), optional
        The class of each row. Required if the extractor sets ``uses_target``.
    request : Request, optional
        The search whose time limit applies to the algorithms that the extractor runs.
    total_rows : int, optional
        The row count of the full table, if ``features`` is a sample of it.

    Returns
    -------
    dict of str to float
        The meta-features by name.
    """
    name, _, variant = extractor.partition(":")
    component = context.components.meta_extractors[name]
    if component.uses_target and target is None:
        raise InputError(f"The extractor {name!r} needs a target column; set target to its name.")
    artifact_name = get_extractor_artifact_name("extractor", component, variant)
    weights = context.stored(artifact_name) if component.fit else None
    if component.fit and weights is None:
        raise InputError(f"The knowledge base has no weights for {extractor!r}; run 'covey learn'.")
    settings = datasets.meta if (datasets := context.stored("datasets")) else {}
    max_rows = settings.get("max_rows", MAX_SAMPLE_ROWS)
    algorithms = tuple(settings.get("algorithms", THESIS_ALGORITHMS))
    rows, columns = compute_canonical_order(features, max_rows, target=target)
    sampled_features = features.take_rows(rows).take_columns(columns)
    target = target[rows] if target is not None and component.uses_target else None
    total_rows = total_rows or features.n_rows
    sample = build_extractor_sample(sampled_features, total_rows, algorithms, context, target)
    description = describe_sample(component, replace(sample, request=request), context)
    return embed_description(component, description, weights)


def resolve_variant(component: MetaExtractor | Selector, variant: str) -> str:
    """Validate the name of a variant of ``component``, and replace "" by the default one."""
    if variant and variant not in component.variants:
        choices = ", ".join(component.variants)
        raise InputError(f"{component.name!r} has no variant {variant!r}; choose from {choices}.")
    return variant or next(iter(component.variants))


def get_extractor_artifact_name(kind: str, extractor: MetaExtractor, variant: str = "") -> str:
    """Return the artifact name "KIND.NAME.VARIANT", without a suffix for the default variant.

    ``kind`` is "extractor" for the weights, and "meta_features" for the stored values.
    """
    is_default = resolve_variant(extractor, variant) == resolve_variant(extractor, "")
    return f"{kind}.{extractor.name}" + ("" if is_default else f".{variant}")


def build_extractor_sample(
    features: Features,
    total_rows: int,
    algorithms: tuple[str, ...],
    context: Context,
    target: IntArray | None = None,
) -> Sample:
    """Transform the sampled rows ``features`` with the ``thesis`` view; see ``Sample``."""
    view = context.components.views[THESIS_VIEW]
    if features.n_rows < 3 or (fitted_view := fit_view(view, features)) is None:
        raise InputError(
            "The table has fewer than 3 rows, or no non-constant column with under 30% missing "
            "values; add rows, or impute the missing values."
        )
    return Sample(fitted_view[0], total_rows, algorithms, target)


def compute_canonical_order(
    features: Features, max_rows: int | None, seed: int = 0, target: IntArray | None = None
) -> tuple[IntArray, IntArray]:
    """Sample the rows and order the columns, independently of their order in the input.

    Parameters
    ----------
    features : Features
        The table.
    max_rows : int or None
        The maximum number of rows. None keeps all rows.
    seed : int, default 0
        The seed of the row permutation.
    target : ndarray of shape (n_rows,), optional
        The class of each row, which orders duplicate rows.

    Returns
    -------
    rows, columns : ndarray of int
        The indices of the sampled rows and of all columns.
    """
    columns = compute_column_order(features)
    hashes = hash_rows(features.values[:, columns])
    # Duplicate rows are distinguished by position, so their targets need a deterministic order.
    rows = np.arange(len(hashes)) if target is None else np.argsort(target, kind="stable")
    return rows[shuffle_rows(hashes[rows], seed, max_rows or len(rows))], columns
