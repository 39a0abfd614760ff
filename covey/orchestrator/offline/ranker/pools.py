"""Training pools: the candidates of a labelled table, with their features and true scores.

A pool is a ``Bundle``, so that the job cache can store it. Its keys belong to the cache format.

meta
    "traits": feature names. "classes": number of true classes.
    "views", "algorithms", "params": the origin of each candidate, for analysis only.
    ``collect_training_pools`` adds further keys.
arrays
    "traits": feature matrix. "marks": bit-packed co-assignments. "ari", "matched": each candidate's
    adjusted Rand index and mean Jaccard index against the true labels. "k": its cluster count.
    "verdict_rows": the candidates that the verdict learns from, and "verdict_features": their
    cross-view features, which meta["verdict_feature_names"] names.
"""

import numpy as np

from covey.errors import InputError
from covey.geometry import Partition
from covey.geometry.agreement import compute_ari_with_true_labels
from covey.geometry.arrays import FloatArray, IntArray
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.portfolio import candidates as portfolio
from covey.plugins import Bundle, Context, Features, Request
from covey.ranking import consensus
from covey.ranking.batch import FeatureColumns
from covey.ranking.features import (
    compute_candidate_features,
    compute_cross_view_features,
    compute_index_features,
)
from covey.ranking.ranker import CandidateRanking, rank_feature_matrix, rank_partitions
from covey.registry import BUILT_IN

# The kind of a generated table; corpus tables have the kinds that the corpus index lists.
GENERATED_KIND = "generated"
# Kinds of table whose classes are clusters by construction.
SYNTHETIC_KINDS = (GENERATED_KIND, "synthetic")


def build_training_pool(features: Features, true_labels: IntArray, context: Context) -> Bundle:
    """Generate the default portfolio's candidates and score them against ``true_labels``.

    Parameters
    ----------
    features : Features
        The table to cluster.
    true_labels : ndarray of shape (n_rows,)
        Class of each row; rows labelled -1 are not scored.
    context : Context
        Supplies the views, algorithms, indices and seed.

    Returns
    -------
    Bundle
        The pool, with the keys that the module docstring lists.
    """
    request = Request()
    candidates = [
        candidate
        for workspace, state in portfolio.fit_distinct_views(features, request, context)
        for candidate in portfolio.generate_view_candidates(workspace, state, request, context)
    ]
    if not candidates:
        raise InputError(f"No algorithm could split the {features.n_rows} rows; add distinct rows.")
    partitions = [candidate.partition for candidate in candidates]
    coassignments = consensus.sample_coassignments(partitions)
    pairwise = consensus.estimate_pairwise_agreement(coassignments)
    columns = compute_candidate_features(partitions, context)
    columns |= consensus.compute_consensus_features(partitions, *pairwise)
    # The other features already cover what the built-in indices measure.
    cvis = context.components.cvis
    third_party_indices = [name for name in cvis if cvis.get_origin(name) != BUILT_IN]
    columns |= compute_index_features(partitions, third_party_indices, context)
    labelings = [partition.labels for partition in partitions]
    ari = compute_ari_with_true_labels(labelings, true_labels)
    # The verdict learns from a ranker's own selections, which accounts for the selection bias of a
    # search; from the best candidate; and from a random one, which stands for a fixed k.
    embedded_context = RunContext(context.components, seed=context.seed)  # type: ignore[arg-type]
    order = rank_partitions(partitions, embedded_context).compute_order()
    rows = np.r_[order[:3], ari.argmax(), np.random.default_rng(len(order)).choice(order)]
    workspaces = list(dict.fromkeys(partition.workspace for partition in partitions))
    verdict_features = compute_cross_view_features(
        [partitions[i] for i in rows], workspaces, context
    )
    meta = {
        "traits": list(columns),
        "verdict_feature_names": list(verdict_features),
        "classes": len(np.unique(true_labels[true_labels >= 0])),
        "views": [candidate.view for candidate in candidates],
        "algorithms": [candidate.algorithm for candidate in candidates],
        "params": [candidate.params for candidate in candidates],
    }
    arrays: dict[str, np.ndarray] = {
        "traits": _to_half_precision(columns),
        "verdict_rows": rows,
        "verdict_features": _to_half_precision(verdict_features),
        "marks": np.packbits(coassignments, axis=1),
        "ari": ari,
        "matched": np.array(
            [compute_mean_jaccard(partition, true_labels) for partition in partitions]
        ),
        "k": np.array([partition.k for partition in partitions]),
    }
    return Bundle(meta, arrays)


def compute_relevance(pool: Bundle) -> FloatArray:
    """Return each candidate's ARI, less a penalty for missed and spurious clusters.

    The penalty applies only where the classes are known to be clusters.
    """
    if pool.meta["kind"] in SYNTHETIC_KINDS:
        return pool.arrays["ari"] * (0.55 + 0.45 * pool.arrays["matched"])
    return pool.arrays["ari"]


def rank_pool(pool: Bundle, ranker: Bundle) -> CandidateRanking:
    """Rank the candidates of ``pool`` with ``ranker``, as a search of its table would."""
    pairwise = estimate_stored_agreement(pool.arrays["marks"])
    return rank_feature_matrix(ranker, pool.arrays["traits"], *pairwise)


def estimate_stored_agreement(packed_coassignments: np.ndarray) -> tuple[FloatArray, FloatArray]:
    """Apply ``estimate_pairwise_agreement`` to a pool's bit-packed co-assignments."""
    return consensus.estimate_pairwise_agreement(np.unpackbits(packed_coassignments, axis=1))


def _to_half_precision(columns: FeatureColumns) -> np.ndarray:
    return np.column_stack(list(columns.values())).clip(-6e4, 6e4).astype(np.float16)


def compute_mean_jaccard(partition: Partition, true_labels: IntArray) -> float:
    """Average each class's best Jaccard index over ``max(cluster count, class count)``.

    Unlike ARI, this penalizes a missed or spurious cluster regardless of its size.
    """
    is_labelled, class_count = true_labels >= 0, true_labels.max() + 1
    cells = partition.labels[is_labelled] * class_count + true_labels[is_labelled]
    contingency = np.bincount(cells, minlength=partition.k * class_count).reshape(-1, class_count)
    class_sizes = contingency.sum(axis=0)
    unions = np.maximum(contingency.sum(axis=1, keepdims=True) + class_sizes - contingency, 1)
    best_jaccard = (contingency / unions).max(axis=0)
    return float(best_jaccard.sum() / max(partition.k, np.count_nonzero(class_sizes)))
