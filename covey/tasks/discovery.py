"""The task discovery pipeline: label the columns, generate frames, validate them and rank them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from covey.errors import InputError
from covey.labellers.runtime import LoadedLabeller
from covey.orchestrator.online.context import RunContext
from covey.plugins.labelling import LABELS
from covey.tables.typed_columns import parse_table
from covey.tasks.activity import propose_activity_frames
from covey.tasks.candidates import FrameCandidate, generate_frames
from covey.tasks.checks.leaks import TargetLeaks
from covey.tasks.checks.validator import FrameValidator
from covey.tasks.clustering import propose_clustering
from covey.tasks.frame import Frame
from covey.tasks.labels import ColumnLabels, label_columns
from covey.tasks.mata.history import RelatedLog
from covey.tasks.mata.operations import ColumnName
from covey.tasks.ranking import Task, TaskProposal, compute_scores, rank_tasks
from covey.tasks.relevance import ContextMatcher
from covey.tasks.structure import TableStructure

_MIN_TARGETS, _MAX_TARGETS = 5, 12
# The checks cost in proportion to the number of targets times the number of columns.
_MAX_TARGET_COLUMN_PAIRS = 2400
_MAX_ENTITIES = 4
_INFERENCE_ROWS = 20_000
_CLUSTERING_PRIORITY = 0.4


@dataclass(eq=False)
class Discovery:
    """The tasks that ``covey.discover_tasks`` found in a table.

    Attributes
    ----------
    labels : dict
        "entity", "target_classification", "target_regression" or "other" for each column.
    probabilities : DataFrame
        The labeller's probabilities, with one row per column and one column per label.
    proposals : sequence of TaskProposal
        The unranked tasks. ``frames`` ranks them.
    dropped : mapping
        The reason for each likely target that has no frame.
    notes : sequence of str
        The assumptions made while parsing the table.
    marks : dict
        The feedback given to ``mark``, by task.
    """

    labels: dict[ColumnName, str]
    probabilities: pd.DataFrame = field(repr=False)
    proposals: Sequence[TaskProposal] = field(repr=False)
    dropped: Mapping[ColumnName, str]
    notes: Sequence[str]
    marks: dict[Task, bool] = field(default_factory=dict, repr=False)

    @property
    def frames(self) -> list[Task]:
        """The tasks, best first. Each set of examples has one frame."""
        return rank_tasks(self.proposals, self.marks)

    @property
    def worth_predicting(self) -> bool:
        """Whether any frame is significantly better than its baseline."""
        return any(task.check and task.check.shows_gain for task, _, _ in self.proposals)

    @property
    def has_targets(self) -> bool:
        """Whether there is any task other than clustering."""
        return any(isinstance(proposal.task, Frame) for proposal in self.proposals)

    def get_prediction_frame(self, index: int | None = None) -> Frame:
        """Return a frame that has a target.

        Parameters
        ----------
        index : int, optional
            An index into ``frames``. By default, that of the first task other than clustering.

        Returns
        -------
        Frame
        """
        for task in self.frames if index is None else self.frames[index : index + 1]:
            if isinstance(task, Frame):
                return task
        if self.has_targets and index is not None:
            raise InputError(f"Task number {index + 1} is not a prediction frame: pick another.")
        raise InputError("The table has no likely target: name the target column.")

    def mark(self, frame: Task | int, useful: bool = True) -> list[Task]:
        """Record feedback on a task, and rank the tasks again.

        Parameters
        ----------
        frame : Frame, ClusteringFrame or int
            An element of ``frames``, or its index.
        useful : bool, default=True
            True moves the task to the top and promotes similar tasks. False does the opposite.

        Returns
        -------
        list
            The new value of ``frames``.
        """
        frames = self.frames
        if isinstance(frame, Integral) and 0 <= int(frame) < len(frames):
            frame = frames[int(frame)]
        if isinstance(frame, int) or frame not in frames:
            problem = f"frame={frame!r} is not one of the {len(frames)} frames"
            raise InputError(f"{problem}: give an element of `frames`, or its index.")
        self.marks[frame] = bool(useful)
        return self.frames

    def to_dict(self) -> dict[str, Any]:
        """Return the result as the JSON object that ``covey tasks --json`` prints."""
        return {
            "worth_predicting": self.worth_predicting,
            "labels": self.labels,
            "frames": [_serialize_task(task) for task in self.frames],
            "dropped": dict(self.dropped),
            "notes": list(self.notes),
        }


def _serialize_task(task: Task) -> dict[str, Any]:
    fields = {"entity": task.entity, "target": task.target, "ml_type": task.ml_type}
    check_fields = task.check.to_dict() if task.check else {}
    return {"sentence": task.sentence, **fields, **check_fields, "frame": task.to_dict()}


def run_discovery(
    table: pd.DataFrame,
    description: str,
    labeller: LoadedLabeller,
    context: RunContext,
    targets: Collection[ColumnName] = (),
    clustering: bool = True,
    joined_columns: pd.DataFrame | None = None,
    related_logs: Sequence[RelatedLog] = (),
) -> Discovery:
    """Discover the tasks of ``table``.

    Parameters
    ----------
    table : DataFrame
        The unparsed table.
    description : str
        The user's description of the table, the ``context`` of ``covey.discover_tasks``.
    labeller : LoadedLabeller
        The column labeller.
    context : RunContext
        The seed, and the components for clustering.
    targets : collection, optional
        Columns that replace the labeller's targets. They also disable clustering.
    clustering : bool, default=True
        Whether to propose clustering.
    joined_columns : DataFrame, optional
        Parsed features from related tables, which are not labelled.
    related_logs : sequence of RelatedLog, optional
        Other tables from which history frames take features.

    Returns
    -------
    Discovery
    """
    typed_table = parse_table(table, inference_row_count=_INFERENCE_ROWS)
    columns = label_columns(typed_table, description, labeller, targets)
    entities = dict(list(columns.entities.items())[:_MAX_ENTITIES])
    values = typed_table.values
    if joined_columns is not None:
        values = pd.concat([values, joined_columns], axis="columns")
    structure = TableStructure(values, entities, related_logs)
    validator = FrameValidator(structure, columns.unusable_columns, context.seed)
    matcher = ContextMatcher(description)
    proposals, dropped = _propose_frames(columns, matcher, validator, is_explicit=bool(targets))
    if not targets:
        proposals += list(propose_activity_frames(validator, proposals))
    proposals = [_apply_context(proposal, matcher) for proposal in proposals]
    if clustering and not targets:
        class_names = [name for name, kind in columns.ml_types.items() if kind == "classification"]
        ignored_columns = [*columns.entities, *class_names]
        is_requested = "clustering" in matcher.kinds
        if task := propose_clustering(table, ignored_columns, context, is_requested):
            proposals.append(TaskProposal(task, _rate_clustering(proposals, is_requested), True))
    probabilities = pd.DataFrame(columns.probabilities, typed_table.values.columns, list(LABELS))
    return Discovery(columns.labels, probabilities, proposals, dropped, typed_table.schema.notes)


def _propose_frames(
    columns: ColumnLabels, matcher: ContextMatcher, validator: FrameValidator, is_explicit: bool
) -> tuple[list[TaskProposal], dict[ColumnName, str]]:
    """Return the proposals of all targets, and the reason for each target that has none.

    If the user named the targets (``is_explicit``), none is dropped.
    """
    proposals_by_target: dict[ColumnName, list[TaskProposal]] = {}
    dropped = dict(columns.rejected_targets)
    affordable_count = _MAX_TARGET_COLUMN_PAIRS // len(columns.labels)
    max_count = min(max(affordable_count, _MIN_TARGETS), _MAX_TARGETS)
    for target, probability in matcher.sort_targets(columns.targets):
        if len(proposals_by_target) == max_count and not is_explicit:
            dropped[target] = f"is not among the {max_count} likeliest targets"
            continue
        leaks = validator.find_target_leaks(target, columns.ml_types[target])
        equivalents = [name for name in proposals_by_target if name in leaks.equivalents]
        candidates = list(generate_frames(target, columns.ml_types[target], validator.structure))
        weight = probability / (1 + 2 * len(equivalents))
        proposals = list(_validate_candidates(candidates, weight, validator, leaks))
        is_derived = (equivalents or leaks.formula_terms) and not is_explicit
        if is_derived and not any(proposal.is_supported for proposal in proposals):
            formula = f"is a formula of {', '.join(map(str, leaks.formula_terms))}"
            cause = f"restates {equivalents[0]}" if equivalents else formula
            dropped[target] = f"{cause}, and nothing else predicts it"
        else:
            proposals_by_target[target] = proposals
    return [proposal for group in proposals_by_target.values() for proposal in group], dropped


def _apply_context(proposal: TaskProposal, matcher: ContextMatcher) -> TaskProposal:
    """Weight ``proposal`` by its relevance. A requested kind is listed even without a gain."""
    frame, priority_score, is_supported = proposal
    assert isinstance(frame, Frame)
    priority_score *= np.exp(matcher.score_frame(frame))
    return TaskProposal(frame, priority_score, is_supported or matcher.requests_kind(frame))


def _rate_clustering(proposals: Sequence[TaskProposal], is_requested: bool) -> float:
    """Return a priority for clustering: above all ``proposals`` if requested, or else second."""
    if not proposals:
        return _CLUSTERING_PRIORITY
    best_priority = float(np.exp(compute_scores(proposals).max()))
    return 2 * best_priority if is_requested else min(0.99 * best_priority, _CLUSTERING_PRIORITY)


def _validate_candidates(
    candidates: list[FrameCandidate], weight: float, validator: FrameValidator, leaks: TargetLeaks
) -> Iterator[TaskProposal]:
    """Check and score the ``candidates`` of one target, whose prior probability is ``weight``."""
    row_check = None
    for frame, prior, groups in candidates:
        if not leaks.reasons.keys().isdisjoint(frame.key_columns):
            continue
        frame = replace(frame, exclude=(*frame.exclude, *validator.get_exclusions(frame, leaks)))
        try:
            if frame.is_aggregated:
                check = validator.check_frame(frame, groups, leaks)
            else:
                # Unique keys and the root entity define the same examples, and share one check.
                check = row_check = row_check or validator.check_frame(frame, groups, leaks)
        except InputError:
            continue  # The frame has no examples, for instance no complete time window.
        priority_score = weight * prior * (0.9 + 0.2 * np.clip(check.gain or 0, 0, 0.5))
        yield TaskProposal(replace(frame, check=check), priority_score, check.shows_gain)
