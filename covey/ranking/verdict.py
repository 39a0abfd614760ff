"""Classification of a partition's cluster structure as "clear", "weak" or "none".

The classifiers are trained on search results from unclustered tables and from tables with known
clusters. They read only the features of the partition itself, so they apply to every strategy.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit

from covey.geometry import Partition, Workspace
from covey.geometry.agreement import compute_pairwise_ari
from covey.nn.forest import compute_forest_scores
from covey.plugins import Bundle, Context
from covey.ranking.artifacts import require_artifact
from covey.ranking.batch import FeatureColumns
from covey.ranking.features import (
    compute_candidate_features,
    compute_cross_view_features,
    find_reference,
)

VERDICT_ARTIFACT = "verdict"
# Array-name prefixes of the two classifiers: P(clusters are real), P(clusters are exact | real).
CLASSIFIER_PREFIXES = ("real.", "exact.")
# The prefix of the classifier that detects a cluster which contains several, and its threshold.
MERGED_PREFIX, _MAX_MERGED_PROBABILITY = "merged.", 0.6
# Categorical columns corroborate a partition if they reproduce it with this ARI, and if its
# clusters have this many rows on average.
_MIN_COLUMN_ARI, _MIN_CORROBORATED_SIZE = 0.9, 5


class Verdict(NamedTuple):
    """The strength of the cluster structure in a partition.

    Attributes
    ----------
    level : {"clear", "weak", "none"}
        "clear" for well-separated clusters, "weak" for real clusters with uncertain borders, and
        "none" if the partition resembles one of unclustered data.
    evidence : float
        Estimated probability, in [0, 1], that the clusters are real.
    """

    level: Literal["clear", "weak", "none"]
    evidence: float


class Assessment(NamedTuple):
    """A verdict, and the probability that the partition neither splits nor merges real clusters."""

    verdict: Verdict
    exactness: float


def compute_verdict(partition: Partition, context: Context) -> Verdict:
    """Return the verdict of ``partition`` in its own view and in the view "standard"."""
    return assess_partitions([partition], [partition.workspace], context)[0].verdict


def assess_partitions(
    partitions: Sequence[Partition], workspaces: Sequence[Workspace], context: Context
) -> list[Assessment]:
    """Estimate whether the clusters of each partition are real and exact.

    Parameters
    ----------
    partitions : sequence of Partition
        Partitions of one table, of which one with a single cluster has the verdict "none".
    workspaces : sequence of Workspace
        The views in which every partition is measured, so that the result does not depend on the
        view that produced it. The view "standard" is always among them.
    context : Context
        Supplies the verdict artifact.

    Returns
    -------
    list of Assessment
    """
    if any(partition.k < 2 for partition in partitions):
        nontrivial = [partition for partition in partitions if partition.k > 1]
        assessments = iter(assess_partitions(nontrivial, workspaces, context) if nontrivial else [])
        return [
            next(assessments) if p.k > 1 else Assessment(Verdict("none", 0.0), 0.0)
            for p in partitions
        ]
    model = require_artifact(VERDICT_ARTIFACT, context)
    if not model.meta["is_cross_view"]:
        return classify_structure(model, compute_candidate_features(partitions, context))
    workspaces = list(dict.fromkeys([find_reference(workspaces, context), *workspaces]))
    features = compute_cross_view_features(partitions, workspaces, context)
    return list(map(_corroborate_assessment, classify_structure(model, features), partitions))


def _corroborate_assessment(assessment: Assessment, partition: Partition) -> Assessment:
    """Replace "none" if most columns, and at least two, are categories that equal ``partition``.

    Independent columns cannot do that, but with dozens of levels their geometry looks alike.
    """
    features = partition.workspace.features
    required_count = max(2, len(features.names) // 2 + 1)
    if (
        assessment.verdict.level != "none"
        or features.categorical.sum() < required_count
        or partition.k * _MIN_CORROBORATED_SIZE > features.n_rows
    ):
        return assessment
    codes = np.nan_to_num(features.values[:, features.categorical], nan=-1).astype(np.int64)
    agreement = float(
        np.sort(compute_pairwise_ari([partition.labels], codes.T)[0])[-required_count]
    )
    if agreement < _MIN_COLUMN_ARI:
        return assessment
    return Assessment(Verdict("clear", agreement), agreement)


def classify_structure(model: Bundle, features: FeatureColumns) -> list[Assessment]:
    """Apply the classifiers of the artifact ``model`` to each row of ``features``."""
    matrix = np.column_stack([features[name] for name in model.meta["feature_names"]])
    logits = [
        compute_forest_scores(model.arrays, matrix, name)[:, 0] for name in CLASSIFIER_PREFIXES
    ]
    real, exact = expit(logits)
    if f"{MERGED_PREFIX}roots" in model.arrays:
        merged = expit(compute_forest_scores(model.arrays, matrix, MERGED_PREFIX)[:, 0])
        exact = np.where(merged > _MAX_MERGED_PROBABILITY, np.minimum(exact, 1 - merged), exact)
    is_clear = real * exact > 0.5
    if min_silhouette := model.meta.get("clear_silhouette"):
        is_clear |= (
            np.minimum(features["silhouette"], features["reference_silhouette"]) > min_silhouette
        )
    levels = np.where(
        real > model.meta["min_evidence"], np.where(is_clear, "clear", "weak"), "none"
    )
    verdicts = map(Verdict, levels.tolist(), real.tolist())
    return list(map(Assessment, verdicts, (real * exact).tolist()))
