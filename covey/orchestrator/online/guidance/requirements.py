"""Enforcement of the constraints and the minimum size in the labels of all rows."""

from dataclasses import dataclass, replace

import numpy as np

from covey.errors import InputError
from covey.geometry.arrays import IntArray
from covey.model import Assignment
from covey.orchestrator.online.guidance.constraints import (
    ConstraintGraph,
    assign_constrained_rows,
    build_constraint_graph,
)
from covey.orchestrator.online.guidance.sizes import compute_min_size
from covey.orchestrator.online.sampling import SearchSample
from covey.orchestrator.online.solutions import Solution
from covey.plugins import Features, Guidance
from covey.plugins.guidance import find_positions

# In units of log-probability: the preference of a guided row for its cluster in the candidate.
_CANDIDATE_BONUS = 20.0


@dataclass(frozen=True, eq=False)
class Requirements:
    """What the labels of all rows must satisfy.

    Attributes
    ----------
    guidance : Guidance
        The guidance for all rows, including the answers that this search obtained.
    trusted_answers : array of shape (n, 3)
        The answers that are probably right. They hold wherever the clusters allow it.
    """

    features: Features
    sample: SearchSample
    guidance: Guidance
    trusted_answers: IntArray
    n_jobs: int
    notes: tuple[str, ...] = ()

    @property
    def is_active(self) -> bool:
        """Whether the guidance affects the choice among the candidates."""
        guidance = self.guidance
        has_preference = guidance.column_weights is not None or guidance.outcome is not None
        return bool(has_preference or guidance.min_cluster_fraction or len(guidance.guided_rows))

    def accept_solution(self, solution: Solution) -> bool:
        """Return whether ``solution`` can satisfy the constraints and the minimum size."""
        fraction = self.guidance.min_cluster_fraction
        if not (fraction or len(self.guidance.guided_rows)):
            return True
        if (clusters := self._assign_guided_rows(solution)) is None:
            return False
        # Without a minimum size, the sample suffices to show that no cluster becomes empty.
        rows = np.arange(self.features.n_rows) if fraction else self.sample.row_indices
        features = self.features.take_rows(np.setdiff1d(rows, clusters[0]))
        labels = clusters[1]
        if features.n_rows:
            labels = np.append(labels, solution.assigner.assign_clusters(features, self.n_jobs)[0])
        sizes = np.bincount(labels, minlength=solution.candidate.partition.k)
        return bool(sizes.min() >= compute_min_size(fraction, self.features.n_rows))

    def assign_clusters(self, solution: Solution) -> tuple[Assignment, tuple[str, ...]]:
        """Label all rows, overriding the prediction rule where needed; also return the notes."""
        assignment = solution.assigner.assign_clusters(self.features, self.n_jobs)
        if (guided := self._assign_guided_rows(solution)) is None:
            return assignment, self.notes
        is_moved = assignment.labels[guided[0]] != guided[1]
        rows, clusters = guided[0][is_moved], guided[1][is_moved]
        if not len(rows):
            return assignment, self.notes
        probabilities = solution.assigner.predict_probabilities(self.features.take_rows(rows))
        assignment.labels[rows] = clusters
        assignment.strength[rows] = probabilities[np.arange(len(rows)), clusters]
        note = (
            f"Your guidance decided the label of {len(rows):,} of the rows. The model stores no "
            "rows, so it predicts another segment for them from their values alone."
        )
        return assignment, (*self.notes, note)

    def _assign_guided_rows(self, solution: Solution) -> tuple[IntArray, IntArray] | None:
        """Return the guided rows and their clusters, or None if the constraints cannot hold."""
        labels, answers = solution.candidate.partition.labels, self.trusted_answers
        first, second = labels[find_positions(answers[:, :2], self.sample.row_indices)].T
        options = [answers, answers[(first == second) == answers[:, 2]], answers[:0]]
        for selected in {len(option): option for option in options}.values():
            guidance = replace(
                self.guidance,
                must_link=np.vstack([self.guidance.must_link, selected[selected[:, 2] == 1, :2]]),
                cannot_link=np.vstack(
                    [self.guidance.cannot_link, selected[selected[:, 2] == 0, :2]]
                ),
            )
            if not len(rows := guidance.constrained_rows):
                return rows, rows
            try:
                graph = build_constraint_graph(guidance)
            except InputError:
                continue  # An answer contradicts a constraint on rows outside the sample.
            if (clusters := self._solve_constraints(graph, solution)) is not None:
                return rows, clusters
        return None

    def _solve_constraints(self, graph: ConstraintGraph, solution: Solution) -> IntArray | None:
        features = self.features.take_rows(graph.rows)
        utilities = np.log(solution.assigner.predict_probabilities(features, self.n_jobs) + 1e-4)
        positions = find_positions(graph.rows, self.sample.row_indices)
        sampled = np.flatnonzero(positions >= 0)
        utilities[sampled, solution.candidate.partition.labels[positions[sampled]]] += (
            _CANDIDATE_BONUS
        )
        return assign_constrained_rows(graph, utilities)
