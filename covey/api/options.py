"""The single declaration and validation of the clustering options."""

import math
import re
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from covey._utils.validation import StrPath, as_list, check_integer, resolve_thread_count
from covey.api.logs import aggregate_for_fit, attach_log_details
from covey.api.option_checks import check_component_options
from covey.errors import InputError
from covey.knowledge.store import open_knowledge_base
from covey.model import FittedModel, load_model
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.fit_result import FitResult
from covey.orchestrator.online.guidance.inputs import (
    GuidanceInputs,
    Interview,
    parse_answers,
    parse_min_cluster_size,
    resolve_guidance,
    validate_column_weights,
)
from covey.orchestrator.online.pipeline import run_pipeline
from covey.orchestrator.online.preparation import prepare_table
from covey.orchestrator.online.solutions import MAX_ALTERNATIVES, MAX_CLUSTERS
from covey.plugins import Guidance, Monitor, Progress, Request, Space
from covey.plugins.search import PRESETS
from covey.tables import declare_formats

if TYPE_CHECKING:
    from covey.api.answer_files import AnswerFile
    from covey.orchestrator.online.streaming.store import ShardStore

_ASSIGNMENT_SECONDS_PER_VALUE = 4e-8


@dataclass(kw_only=True, eq=False, repr=False)
class ClusterOptions:
    """The options of a clustering run. ``AutoCluster`` inherits and documents them.

    The command line uses this class directly, which avoids importing scikit-learn.
    """

    k: int | str | range | tuple[int, int] | None = None
    algorithms: str | Iterable[str] | None = None
    views: str | Iterable[str] | None = None
    exclude: str | Iterable[str] | None = None
    metric: str | None = None
    preset: str = "default"
    strategy: str = "portfolio"
    alternative: int = 0
    by: Hashable = None
    roles: Mapping[Any, str] | None = None
    ignore: Hashable | Iterable[Hashable] = None
    describe: Hashable | Iterable[Hashable] = None
    column_weights: Mapping[Any, float] | None = None
    min_cluster_size: int | float | str | None = None
    outcome: Hashable = None
    decimal: str | None = None
    date_order: str | None = None
    na: str | float | Sequence[str | float] | None = None
    keep_numbering: "ClusterOptions | FittedModel | StrPath | None" = None
    knowledge: StrPath | None = None
    spaces: Mapping[str, Space] | None = None
    budget: int | None = None
    objective: str | Mapping[str, float] | None = None
    optimizer: str | None = None
    extractor: str | None = None
    selector: str | None = None
    time_limit: float | None = None
    seed: int = 0
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None
    callback: Callable[[Progress], bool | None] | None = None


def validate_options(options: ClusterOptions) -> None:
    """Raise ``InputError`` for any option that is invalid regardless of the table."""
    parse_cluster_counts(options.k)
    if options.preset not in PRESETS:
        raise InputError(f"preset is {options.preset!r}; choose from {', '.join(PRESETS)}.")
    check_integer("alternative", options.alternative, 0, MAX_ALTERNATIVES)
    check_integer("seed", options.seed, 0, 2**31 - 1)
    if options.budget is not None:
        check_integer("budget", options.budget, 1, 10**6)
    limit = options.time_limit
    if limit is not None and not (isinstance(limit, Real) and 0 < float(limit) < math.inf):
        raise InputError(f"time_limit is {limit!r}; give a number of seconds above 0.")
    resolve_thread_count(options.n_jobs)
    validate_column_weights(options.column_weights)
    parse_min_cluster_size(options.min_cluster_size)
    check_component_options(options)


def fit_with_options(
    frame: pd.DataFrame,
    options: ClusterOptions,
    start_time: float,
    reserved_seconds: float = 0.0,
    sample_weight: Any = None,
    model_count: int = 1,
    row_guidance: Mapping[str, Any] | None = None,
    answer_file: "AnswerFile | None" = None,
    read_log: Callable[[], Iterable[pd.DataFrame]] | None = None,
    store: "ShardStore | None" = None,
) -> FitResult:
    """Run the on-line pipeline on ``frame``.

    ``options.time_limit`` counts from the ``time.monotonic()`` value ``start_time``, and the caller
    keeps ``reserved_seconds`` of it. ``row_guidance`` has the guidance parameters of
    ``AutoCluster.fit``, and ``answer_file`` supplies and obtains answers.

    For a streamed table, ``frame`` is the first chunk of ``read_log``, or the schema sample of the
    rows in ``store``.
    """
    inputs = GuidanceInputs(
        column_weights=options.column_weights,
        min_cluster_size=options.min_cluster_size,
        outcome=options.outcome,
        **row_guidance or {},
    )
    options = copy(options)
    options.ignore = [*as_list(options.ignore), *inputs.ignored_columns]
    options.describe = [*dict.fromkeys([*as_list(options.describe), *as_list(options.outcome)])]
    frame = declare_formats(
        frame, decimal=options.decimal, date_order=options.date_order, na=options.na
    )
    rule = entities = None
    if options.by is not None:
        column_options = (options.roles, options.ignore, options.describe)
        rule, entities, changes = aggregate_for_fit(frame, options.by, *column_options, read_log)
        vars(options).update(changes)
        frame = entities.frame
    timeout = options.time_limit
    if timeout is not None:
        reserved_seconds += _ASSIGNMENT_SECONDS_PER_VALUE * frame.size * model_count
        timeout -= time.monotonic() - start_time + reserved_seconds
    request = _create_request(options, timeout)
    context = RunContext(
        knowledge=open_knowledge_base(options.knowledge), seed=_resolve_seed(options)
    )
    prepared = prepare_table(
        frame,
        request,
        context,
        roles=options.roles,
        ignore=as_list(options.ignore),
        describe=as_list(options.describe),
        previous_model=_resolve_previous_model(options.keep_numbering),
        sample_weight=sample_weight,
    )
    if store:
        table = store.load_table(prepared.table, context.seed)
        prepared = prepared._replace(table=table, search_table=table)
    if answer_file:
        inputs = replace(inputs, answers=answer_file.read_answers(frame))
    result = run_pipeline(
        prepared,
        replace(request, guidance=resolve_guidance(inputs, frame, prepared.table)),
        context,
        strategy=options.strategy,
        alternative=int(options.alternative),
        model_count=model_count,
        interview=answer_file.create_interview(frame, prepared.table) if answer_file else None,
    )
    result = store.complete_result(result) if store else result
    return attach_log_details(result, frame, rule, entities)


def refit_with_answers(
    result: FitResult, options: ClusterOptions, answers: Any, interview: Interview
) -> FitResult:
    """Repeat the search of ``result`` with ``answers``, and ask the questions of ``interview``."""
    prepared, model = result.prepared, result.model
    assert prepared is not None
    if model.cluster_names and prepared.previous is None:
        prepared = prepared._replace(previous=(result.labels, model))
    guidance = replace(result.guidance, answers=parse_answers(answers, len(result.labels)))
    refit = run_pipeline(
        prepared,
        replace(_create_request(options, options.time_limit), guidance=guidance),
        RunContext(knowledge=open_knowledge_base(options.knowledge), seed=model.search.seed),
        strategy=options.strategy,
        alternative=int(options.alternative),
        interview=interview,
    )
    model = replace(refit.model, aggregation=model.aggregation)
    return replace(
        refit,
        model=model,
        entities=result.entities,
        log_key=result.log_key,
        prepared=result.prepared,
    )


def _create_request(options: ClusterOptions, timeout: float | None) -> Request:
    # An option reaches the strategy if Request has a field of the same name.
    values: dict[str, Any] = {f.name: getattr(options, f.name, None) for f in fields(Request)}
    values |= {
        "k": parse_cluster_counts(options.k),
        "algorithms": tuple(as_list(options.algorithms)) or None,
        "views": tuple(as_list(options.views)) or None,
        "exclude": tuple(as_list(options.exclude)),
        "spaces": options.spaces or {},
        "n_jobs": resolve_thread_count(options.n_jobs),
        "guidance": Guidance(),
        "monitor": Monitor(timeout, options.callback),
    }
    return Request(**values)


def parse_cluster_counts(k: object) -> range | None:
    """Convert the option ``k`` to a range of cluster counts, or raise ``InputError``."""
    if k is None:
        return None
    if isinstance(k, str) and (match := re.fullmatch(r" *(\d{1,9})(?:(?:\.\.|-)(\d{1,9}))? *", k)):
        k = (int(match[1]), int(match[2] or match[1]))
    elif isinstance(k, range) and k.step == 1:
        k = (k.start, k.stop - 1)
    bounds: list[Any] = list(k) if isinstance(k, tuple | list) else [k, k]
    is_integer_pair = len(bounds) == 2 and all(isinstance(bound, Integral) for bound in bounds)
    if not is_integer_pair or not 2 <= bounds[0] <= bounds[1] <= MAX_CLUSTERS:
        raise InputError(
            f"k is {'..'.join(dict.fromkeys(map(str, bounds)))}; give a number of clusters from 2 "
            f"to {MAX_CLUSTERS:,}, or a range such as 3..8."
        )
    return range(bounds[0], bounds[1] + 1)


def _resolve_seed(options: ClusterOptions) -> int:
    if (random_state := options.random_state) is None:
        return int(options.seed)
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31 - 1))
    check_integer("random_state", random_state, 0, 2**32 - 1)
    if options.seed not in (0, random_state):
        raise InputError(f"seed is {options.seed} and random_state differs: give one of them.")
    return int(random_state) % 2**31


def _resolve_previous_model(keep_numbering: Any) -> FittedModel | None:
    if isinstance(keep_numbering, ClusterOptions):
        return keep_numbering._get_model()  # type: ignore[attr-defined]  # An AutoCluster.
    if isinstance(keep_numbering, FittedModel | None):
        return keep_numbering
    return load_model(keep_numbering)[0]
