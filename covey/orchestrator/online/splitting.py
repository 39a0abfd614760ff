"""The search for a division of one cluster in two."""

import numpy as np
import pandas as pd

from covey._utils.disclosure import MIN_GROUP_SIZE
from covey._utils.thread_limits import limit_threads
from covey.errors import InputError
from covey.geometry.arrays import IntArray
from covey.model import FittedModel
from covey.model.edits import split_cluster
from covey.model.redaction import find_rare_levels
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.hashing import hash_rows, shuffle_rows
from covey.orchestrator.online.parsing import ParsedTable
from covey.orchestrator.online.sampling import MAX_POOL_ROWS, draw_sample
from covey.orchestrator.online.search import search_sample
from covey.orchestrator.online.solutions import fit_solution
from covey.plugins import Features, Request

# A division whose smaller part is under this fraction is used only if there is no other.
_MIN_PART_FRACTION, _MAX_ATTEMPTS = 0.02, 20


def search_split(
    model: FittedModel, cluster_id: int, members: Features, n_jobs: int = 1
) -> tuple[FittedModel, IntArray]:
    """Divide ``cluster_id`` by a search on its rows; return the model and those rows' labels."""
    if members.n_rows < 3 * MIN_GROUP_SIZE:
        raise InputError(
            f"Cluster {cluster_id} has {members.n_rows} rows in the table, and a split needs "
            f"{3 * MIN_GROUP_SIZE}: give more rows, or choose another cluster."
        )
    hashes = hash_rows(members.values)
    # Some rows are omitted, so that the means before and after the split isolate no individual.
    rows = shuffle_rows(hashes, 0, min(MAX_POOL_ROWS, members.n_rows - MIN_GROUP_SIZE))
    if len(np.unique(hashes[rows])) > 1:
        table = ParsedTable(
            model.schema, members.take_rows(rows), model.column_order, pd.DataFrame()
        )
        request = Request(k=range(2, 3), preset=model.search.preset, n_jobs=n_jobs)
        context = RunContext(seed=model.search.seed)
        with limit_threads():
            sample = draw_sample(table, request, context.seed)
            ranked = search_sample(sample, "portfolio", request, context).outcome.candidates
            candidates = [item for item in ranked if item.partition.k == 2]
            min_size = max(MIN_GROUP_SIZE, _MIN_PART_FRACTION * sample.features.n_rows)
            candidates.sort(key=lambda item: item.partition.sizes.min() < min_size)
            has_rare_levels = len(find_rare_levels(sample.features)) > 0
            for candidate in candidates[:_MAX_ATTEMPTS]:
                solution = fit_solution(candidate, sample, context)
                # A rule that depends on rare levels could not be saved.
                if solution and has_rare_levels == bool(len(solution.assigner.view.masked_levels)):
                    labels = solution.assigner.assign_clusters(members, n_jobs).labels
                    if (sizes := np.bincount(labels, minlength=2)).min() >= MIN_GROUP_SIZE:
                        model = split_cluster(model, cluster_id, solution.assigner, sizes)
                        return model, np.array(model.assigner.edits[-1].target_ids)[labels]
    raise InputError(
        f"Cluster {cluster_id} has no two different parts of {MIN_GROUP_SIZE} or more rows: "
        "choose another cluster."
    )
