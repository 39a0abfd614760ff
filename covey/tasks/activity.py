"""Frames about each entity's next window in an event log: whether, how often, how much, what."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from covey.errors import InputError
from covey.tables.aggregation.hints import (
    MONEY_WORDS,
    RATE_WORDS,
    has_any_word,
    is_actor_name,
    is_key_name,
)
from covey.tasks.checks.leaks import TargetLeaks
from covey.tasks.checks.validator import FrameValidator
from covey.tasks.frame import Frame
from covey.tasks.logs import EventLog
from covey.tasks.mata.dtypes import BOOLEAN_TOKENS, get_kind
from covey.tasks.mata.operations import COMPUTED_TARGET
from covey.tasks.mata.spec import Condition
from covey.tasks.ranking import TaskProposal
from covey.tasks.structure import TableStructure

_TYPE_WORDS = {"type", "event", "action", "activity", "kind", "status", "behavior", "behaviour"}
_MAX_EVENT_TYPES = 3
_MIN_RATE, _MAX_RATE = 0.01, 0.97


def propose_activity_frames(
    validator: FrameValidator, proposals: Sequence[TaskProposal]
) -> Iterator[TaskProposal]:
    """Validate the history frames of each event log that are not yet among ``proposals``.

    The labeller scores columns, and not these frames. They are scored relative to the best
    supported frame of ``proposals``, so that the return of the main entity ranks next to it.
    """
    structure, no_leaks = validator.structure, TargetLeaks({}, [], [])
    top_score = max((item.priority_score for item in proposals if item.is_supported), default=0.9)
    for index, log in enumerate(structure.event_logs):
        # The rows of a region or a product name are more often a panel with gaps than a log.
        weight = 1.0 if is_actor_name(log.entity) else 0.8 if is_key_name(log.entity) else 0.4
        weight *= 0.5**index
        for frame, prior in _generate_frames(log, structure):
            frame = replace(frame, exclude=validator.get_exclusions(frame, no_leaks))
            frame = replace(frame, exclude=(*frame.exclude, *log.snapshot_columns))
            if any(_is_same_task(frame, proposal.task) for proposal in proposals):
                continue
            try:
                check = validator.check_frame(frame, structure.get_groups(log.entity), no_leaks)
            except InputError:
                continue  # The sample has no complete window, or no event of the type.
            yield TaskProposal(
                replace(frame, check=check), top_score * weight * prior, check.shows_gain
            )


def _is_same_task(frame: Frame, task: object) -> bool:
    return isinstance(task, Frame) and replace(task, exclude=()) == replace(frame, exclude=())


def _generate_frames(log: EventLog, structure: TableStructure) -> Iterator[tuple[Frame, float]]:
    """Yield the frames of ``log``, each with its plausibility from 0 to 1."""
    table = structure.table
    any_event = Frame(
        entity=log.entity,
        target=COMPUTED_TARGET,
        ml_type="classification",
        aggregation="any",
        time=log.time,
    )
    if _MIN_RATE < log.return_rate < _MAX_RATE:
        yield any_event, 0.995
    yield replace(any_event, ml_type="regression", aggregation="count"), 0.75
    conditions = list(_iter_event_types(log))
    amounts = [
        name
        for name in table
        if has_any_word(name, MONEY_WORDS) and not has_any_word(name, RATE_WORDS - {"price"})
        if get_kind(table[name]) == "numbers" and name not in (log.entity, *log.static_columns)
    ]
    for name in amounts[:1]:
        yield replace(any_event, target=name, ml_type="regression", aggregation="sum"), 0.6
        if _MIN_RATE < (table[name] < 0).mean() < 0.3:  # Negative amounts are refunds.
            conditions.append((Condition(name, "<", 0), 0.7))
    for condition, prior in sorted(conditions, key=lambda pair: -pair[1])[:_MAX_EVENT_TYPES]:
        yield replace(any_event, filter=condition), prior


def _iter_event_types(log: EventLog) -> Iterator[tuple[Condition, float]]:
    """Yield the conditions that select one type of event, with their plausibility."""
    assert log.time.history is not None
    for name, levels in log.time.history.shares:
        flags = [BOOLEAN_TOKENS.get(str(level).lower()) for level in levels]
        if None not in flags:
            true_levels = (level for level, flag in zip(levels, flags, strict=True) if flag)
            yield from ((Condition(name, "=", level), 0.7) for level in true_levels)
        elif has_any_word(name, _TYPE_WORDS):
            # The rarer types, such as a purchase among page views, are the informative ones.
            yield from ((Condition(name, "=", level), 0.8) for level in levels[:0:-1])
        else:
            yield from ((Condition(name, "=", level), 0.4) for level in levels[1:2])
