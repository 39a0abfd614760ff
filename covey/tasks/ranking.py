"""Ranking of proposed tasks, with relevance feedback as in MLFriend."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from covey.geometry.arrays import FloatArray
from covey.tasks.clustering import ClusteringFrame
from covey.tasks.frame import Frame

Task = Frame | ClusteringFrame

_MAX_UNSUPPORTED_PENALTY = 10.0
_EXAMPLES_PER_PENALTY_UNIT = 400
_REPEATED_TARGET_PENALTY = 0.35
_FEEDBACK_WEIGHT = 6.0
# In the order of ``_encode_task``.
_ATTRIBUTE_WEIGHTS = np.array([0.5, 0.2, 0.1, 0.1, 0.1])


class TaskProposal(NamedTuple):
    """A validated task.

    Attributes
    ----------
    task : Frame or ClusteringFrame
        The task.
    priority_score : float
        The estimated relevance to the user, from 0 to 1.
    is_supported : bool
        Whether the data supports the task, or the context asks for its kind. Otherwise, for a
        frame, this is ``check.shows_gain``.
    """

    task: Task
    priority_score: float
    is_supported: bool


def rank_tasks(proposals: Sequence[TaskProposal], marks: Mapping[Task, bool]) -> list[Task]:
    """Sort the tasks of ``proposals``, best first.

    Tasks that ``marks`` maps to True come first, and those that it maps to False come last. The
    others are sorted by `compute_scores` and by similarity to the marked tasks. Each further frame
    of one target is penalized, which diversifies the top of the list. Of frames that have the same
    examples, only the best is returned.
    """
    scores = compute_scores(proposals)
    best_indices: dict[object, int] = {}
    for index in np.argsort(-scores, kind="stable").tolist():
        check = proposals[index].task.check
        best_indices.setdefault((check and check.example_digest) or index, index)
    tasks = [proposals[index].task for index in best_indices.values()]
    scores = scores[list(best_indices.values())]
    target_counts: Counter[object] = Counter()
    for index, task in enumerate(tasks):
        scores[index] -= _REPEATED_TARGET_PENALTY * min(target_counts[_get_subject(task)], 3)
        target_counts[_get_subject(task)] += 1
    if marks:
        scores += _FEEDBACK_WEIGHT * _predict_marks(tasks, marks)
    tiers = [{True: 0, None: 1, False: 2}[marks.get(task)] for task in tasks]
    return [tasks[index] for index in np.lexsort((-scores, np.array(tiers)))]


def compute_scores(proposals: Sequence[TaskProposal]) -> FloatArray:
    """Return the log priority of each of ``proposals``, minus a penalty if it is unsupported.

    The absence of a gain is weak evidence in a small table, so the penalty grows with the number of
    examples. It is the maximum if another frame of the same target is supported.
    """
    supported_targets = {task.target for task, _, is_supported in proposals if is_supported}
    example_counts: Counter[object] = Counter()
    for task, _, _ in proposals:
        example_counts |= Counter({task.target: task.check.n_examples if task.check else 0})
    scores = np.log([max(proposal.priority_score, 1e-9) for proposal in proposals])
    for index, (task, _, is_supported) in enumerate(proposals):
        if not is_supported:
            penalty = (example_counts[task.target] / _EXAMPLES_PER_PENALTY_UNIT) ** 2
            penalty = np.inf if task.target in supported_targets else penalty
            scores[index] -= min(penalty, _MAX_UNSUPPORTED_PENALTY)
    return scores


def _get_subject(task: Task) -> object:
    """Return the target of ``task``, or the aggregation and the filter of one that counts rows."""
    if isinstance(task, Frame) and not task.target_columns:
        return task.aggregation, task.filter
    return task.target


def _predict_marks(tasks: Sequence[Task], marks: Mapping[Task, bool]) -> FloatArray:
    """Predict a mark for each of ``tasks`` by kernel ridge regression on ``marks`` as +1 and -1."""

    def compute_kernel(rows: Sequence[Task]) -> FloatArray:
        matches = [[_encode_task(row) == _encode_task(task) for task in marks] for row in rows]
        return np.array(matches, dtype=np.float64) @ _ATTRIBUTE_WEIGHTS

    signs = np.where(list(marks.values()), 1.0, -1.0)
    weights = np.linalg.solve(compute_kernel(list(marks)) + np.eye(len(marks)) / 2, signs)
    return compute_kernel(tasks) @ weights


def _encode_task(task: Task) -> np.ndarray:
    """Return the attributes that determine the similarity of tasks, as strings."""
    layout = (task.aggregation, task.time is None) if isinstance(task, Frame) else (None, None)
    return np.array([repr(value) for value in (task.target, task.entity, task.ml_type, *layout)])
