"""``covey.meta_features`` and ``covey.recommend``."""

from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd

from covey._utils.validation import StrPath, as_list
from covey.geometry.arrays import IntArray
from covey.knowledge.store import open_knowledge_base
from covey.orchestrator.offline.corpus import encode_class_labels
from covey.orchestrator.online import recommendation
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.extraction import extract_meta_features
from covey.tables import Features, infer_schema, to_dataframe
from covey.tables.names import find_column_indices


def meta_features(
    table: Any,
    extractor: str = recommendation.DEFAULT_EXTRACTOR,
    *,
    target: Hashable | None = None,
    knowledge: StrPath | None = None,
) -> pd.Series:
    """Extract a fixed number of values that describe a table.

    Parameters
    ----------
    table : DataFrame or array-like
        The table. The order of its rows and columns does not affect the result.
    extractor : str, default "ud2v"
        The meta-feature extractor, as "NAME" or "NAME:VARIANT".
    target : column name, optional
        A column of class labels, which is excluded from the features. Only extractors that use a
        target, such as ``dataset2vec``, read it.
    knowledge : path, optional
        The directory of the knowledge base with the weights. The default is the embedded one.

    Returns
    -------
    Series
        The meta-features, indexed by name.
    """
    features, classes = _split_features_and_target(table, target)
    context = RunContext(knowledge=open_knowledge_base(knowledge))
    return pd.Series(extract_meta_features(features, context, extractor, classes), name=extractor)


def recommend(
    table: Any,
    extractor: str = recommendation.DEFAULT_EXTRACTOR,
    selector: str = recommendation.DEFAULT_SELECTOR,
    *,
    algorithms: str | Iterable[str] | None = None,
    target: Hashable | None = None,
    knowledge: StrPath | None = None,
) -> recommendation.Recommendation:
    """Rank clustering algorithms for a table by their results on similar tables.

    Parameters
    ----------
    table : DataFrame or array-like
        The table.
    extractor : str, default "ud2v"
        The meta-feature extractor, as "NAME" or "NAME:VARIANT".
    selector : str, default "neighbours"
        The algorithm selector, as "NAME" or "NAME:VARIANT".
    algorithms : str or iterable of str, optional
        The algorithms to rank. The default is all that the knowledge base has results for.
    target : column name, optional
        A column of class labels; see ``meta_features``.
    knowledge : path, optional
        The directory of the knowledge base. The default is the embedded one.

    Returns
    -------
    Recommendation
        The best ``algorithm``, the full ``ranking`` and the nearest tables as ``neighbours``.
        Printing it gives an explanation.
    """
    features, classes = _split_features_and_target(table, target)
    context = RunContext(knowledge=open_knowledge_base(knowledge))
    # The lookup rejects an unknown name.
    names = [context.components.algorithms[name].name for name in as_list(algorithms)]
    return recommendation.recommend_algorithms(
        features, context, extractor=extractor, selector=selector, algorithms=names, target=classes
    )


def _split_features_and_target(table: Any, target: Hashable) -> tuple[Features, IntArray | None]:
    frame, classes = to_dataframe(table), None
    if target is not None:
        column = frame.columns[find_column_indices([target], list(frame.columns))[0]]
        frame, classes = frame.drop(columns=[column]), encode_class_labels(frame[column])
    return infer_schema(frame).extract_features(frame), classes
