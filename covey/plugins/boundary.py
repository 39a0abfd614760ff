"""The call boundary: every call of a component's function goes through this module.

A call is guarded and its result is validated. If the caller can continue without the component (an
algorithm, an index, an optimizer, or a view that is being fitted), a failure emits a
``PluginWarning``. Otherwise it raises a ``PluginError``. Both name the component.
"""

import math
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from covey._utils.thread_limits import refresh_thread_limits
from covey.errors import CoveyError, CoveyWarning, PluginError, PluginWarning
from covey.geometry import Partition, Workspace
from covey.geometry.arrays import FloatArray, IntArray
from covey.plugins.bundle import Arrays, Bundle
from covey.plugins.components import CVI, Algorithm, View
from covey.plugins.context import Context, MetaExtractor, Strategy
from covey.plugins.encoding import Claim, Descriptor, EncodedRows, Encoder, Encoding
from covey.plugins.encoding_validation import (
    validate_block,
    validate_claims,
    validate_descriptor,
    validate_encoding,
)
from covey.plugins.extraction import Known, MetaFeatureValues, Sample, Selector
from covey.plugins.optimization import Optimizer, Problem
from covey.plugins.search import Candidate, Outcome, Request
from covey.plugins.spaces import Params
from covey.plugins.timeouts import apply_timeout
from covey.tables import Column, Features, Schema

# The key in the state of any view under which covey stores a factor for each output dimension.
DIMENSION_SCALES = "dimension_scales"


def warn_skipped(kind: str, name: str, error: BaseException | str) -> None:
    """Emit a ``PluginWarning`` that the component ``name`` was skipped because of ``error``."""
    cause = error if isinstance(error, str) else f"{type(error).__name__}: {error}"
    warnings.warn(f"The {kind} {name!r} was skipped ({cause}).", PluginWarning, stacklevel=2)


@contextmanager
def skip_on_error(kind: str, name: str) -> Iterator[None]:
    """Suppress any exception, and emit a ``PluginWarning`` that names the component."""
    refresh_thread_limits()
    try:
        yield
    except Exception as error:
        warn_skipped(kind, name, error)


@contextmanager
def guard_plugin(kind: str, name: str) -> Iterator[None]:
    """Convert an exception to a ``PluginError`` that names the component.

    A ``CoveyError``, a ``MemoryError`` and a ``CoveyWarning`` that a warning filter has turned into
    an exception propagate unchanged, because they do not indicate a defect in the component.

    Parameters
    ----------
    kind : str
        The kind of component, such as "selector".
    name : str
        The name of the component.
    """
    refresh_thread_limits()
    try:
        yield
    except (CoveyError, CoveyWarning, MemoryError):
        raise
    except Exception as error:
        raise PluginError(
            f"The {kind} {name!r} failed ({type(error).__name__}: {error}); "
            "fix its plugin, or choose another."
        ) from error


def detect_claims(
    encoder: Encoder, frame: pd.DataFrame, columns: Sequence[Column], schema: Schema
) -> list[Claim]:
    """Return the disjoint claims of ``encoder`` among ``columns``, or warn and return none."""
    if encoder.detect is not None and columns:
        with skip_on_error("encoder", encoder.name):
            claims = encoder.detect(frame, columns, schema)
            return validate_claims(claims, [column.name for column in columns])
    return []


def group_claims(encoder: Encoder, frame: pd.DataFrame, names: Sequence[Hashable]) -> list[Claim]:
    """Divide the columns with the role of ``encoder`` into claims, or raise ``PluginError``."""
    if encoder.group is None:
        return [Claim(str(name), (name,)) for name in names]
    with guard_plugin("encoder", encoder.name):
        return validate_claims(encoder.group(frame, names), names)


def fit_encoder(encoder: Encoder, frame: pd.DataFrame, claim: Claim) -> Encoding | None:
    """Fit ``encoder``. A failure raises an error if the user requested it, and otherwise warns."""
    with (guard_plugin if claim.is_requested else skip_on_error)("encoder", encoder.name):
        if (encoding := encoder.fit(frame, claim)) is not None:
            return validate_encoding(encoding)
    return None


def transform_encoder(
    encoder: Encoder, state: Bundle, frame: pd.DataFrame, dimension_count: int, level_count: int
) -> FloatArray:
    """Return the output columns of ``encoder`` for ``frame``, or raise ``PluginError``."""
    if not len(frame):
        return np.empty((0, dimension_count))
    with guard_plugin("encoder", encoder.name):
        values = encoder.transform(state, frame)
        return validate_block(values, (len(frame), dimension_count), level_count)


def describe_rows(encoder: Encoder, state: Bundle, rows: EncodedRows) -> list[Descriptor] | None:
    """Return the descriptors of ``rows``; None if ``encoder`` gives none or fails."""
    if encoder.describe is not None:
        with skip_on_error("description by the encoder", encoder.name):
            descriptors = encoder.describe(state, rows)
            return [validate_descriptor(item, len(rows.values)) for item in descriptors] or None
    return None


def fit_view(view: View, features: Features) -> tuple[Workspace, Arrays] | None:
    """Fit ``view`` and return its workspace and state, or None if it does not apply or fails."""
    with skip_on_error("view", view.name):
        if (state := view.fit(features)) is not None:
            points = _compute_points(view, state, features)
            if not points.size:
                raise ValueError(f"it returned an empty array of shape {points.shape}")
            return Workspace(points, view=view.name, features=features), state
    return None


def transform_view(view: View, state: Arrays, features: Features) -> FloatArray:
    """Return one finite point per row of ``features``, or raise ``PluginError``."""
    with guard_plugin("view", view.name):
        return _compute_points(view, state, features)


def run_shortlist(
    algorithm: Algorithm, workspace: Workspace, cluster_counts: range, request: Request
) -> list[Params] | None:
    """Return the shortlisted configurations of ``algorithm``, or warn and return None."""
    shortlist = apply_timeout(algorithm, request).shortlist or (lambda *_: [])
    with skip_on_error("algorithm", algorithm.name):
        return [{**params} for params in shortlist(workspace, cluster_counts, request.preset)]
    return None


def run_algorithm(
    algorithm: Algorithm,
    workspace: Workspace,
    configurations: Sequence[Params],
    seed: int,
    request: Request | None = None,
) -> Iterator[tuple[Params, IntArray]]:
    """Fit each configuration lazily, skipping those that fail and warning of the first failure.

    Parameters
    ----------
    algorithm : Algorithm
        The algorithm. If its ``sweep`` fails, ``fit`` handles the remaining configurations.
    workspace : Workspace
        The points to cluster.
    configurations : sequence of dict
        The configurations to fit.
    seed : int
        The random seed.
    request : Request, optional
        The search whose time limit applies; see ``timeouts.apply_timeout``.

    Yields
    ------
    params : dict
        A configuration that succeeded.
    labels : ndarray of shape (n_rows,)
        Its labels, with -1 for noise.
    """
    algorithm = apply_timeout(algorithm, request)
    errors: list[Exception] = []
    completed_count = 0
    refresh_thread_limits()
    if algorithm.sweep is not None and configurations:
        try:
            labelings = algorithm.sweep(workspace, configurations, seed)
            for params, labels in zip(configurations, labelings, strict=True):
                yield params, validate_labels(labels, workspace)
                completed_count += 1
                refresh_thread_limits()
        except Exception as error:
            errors.append(error)
    for params in configurations[completed_count:]:
        refresh_thread_limits()
        try:
            yield params, validate_labels(algorithm.fit(workspace, params, seed), workspace)
        except Exception as error:
            errors.append(error)
    if errors:
        warn_skipped("algorithm", algorithm.name, errors[0])


def learn_state(
    algorithm: Algorithm, workspace: Workspace, params: Params, seed: int
) -> Arrays | None:
    """Return the numeric state for ``algorithm.predict``, or None if it has none or fails."""
    if algorithm.learn is not None:
        with skip_on_error("predict function of", algorithm.name):
            state = {
                str(k): np.asarray(v) for k, v in algorithm.learn(workspace, params, seed).items()
            }
            if any(array.dtype.kind not in "biuf" for array in state.values()):
                raise TypeError("learn returned an array that is not numeric")
            predict_labels(algorithm, state, workspace)
            return state
    return None


def predict_labels(algorithm: Algorithm, state: Arrays, workspace: Workspace) -> IntArray:
    """Return the result of ``algorithm.predict``, or raise ``PluginError``."""
    with guard_plugin("algorithm", algorithm.name):
        if algorithm.predict is None:
            raise TypeError("it has no predict function")
        return validate_labels(algorithm.predict(state, workspace), workspace)


def compute_index(index: CVI, partition: Partition) -> float:
    """Compute the validity ``index`` of ``partition``, or warn and return NaN."""
    with skip_on_error("index", index.name):
        return float(index.compute(partition))
    return math.nan


def run_optimizer(
    optimizer: Optimizer, problem: Problem, validate: Callable[[Params], Params] = dict
) -> Iterator[Params]:
    """Yield ``validate(proposal)`` for each proposal of ``optimizer``; on failure, warn and stop.

    A ``CoveyError``, such as a missing extra, propagates.
    """
    try:
        yield from map(validate, optimizer.propose(problem))
    except CoveyError:
        raise
    except Exception as error:
        warn_skipped("optimizer", optimizer.name, error)


def describe_sample(extractor: MetaExtractor, sample: Sample, context: Context) -> Arrays:
    """Return the result of ``extractor.describe`` as named arrays, or raise ``PluginError``."""
    with guard_plugin("extractor", extractor.name):
        return to_named_arrays(extractor.describe(sample, context), extractor.name)


def embed_description(
    extractor: MetaExtractor, description: Arrays, weights: Bundle | None
) -> dict[str, float]:
    """Convert a description to meta-features, or raise ``PluginError``.

    Parameters
    ----------
    extractor : MetaExtractor
        The extractor.
    description : mapping of str to ndarray
        The result of ``describe_sample``.
    weights : Bundle or None
        The weights of a trainable extractor. Without them, ``description`` holds the values.

    Returns
    -------
    dict of str to float
        The meta-features by name. A non-finite value is missing; at least one is finite.
    """
    with guard_plugin("extractor", extractor.name):
        if extractor.embed is not None and weights is not None:
            description = to_named_arrays(extractor.embed(description, weights), extractor.name)
        meta_features = {name: float(value) for name, value in description.items()}
        if not any(map(math.isfinite, meta_features.values())):
            raise ValueError("it did not return finite values")
    return meta_features


def run_selector(
    selector: Selector, known: Known, queries: FloatArray, settings: Params, seed: int
) -> FloatArray:
    """Return finite scores of shape (n_queries, n_algorithms), or raise ``PluginError``."""
    with guard_plugin("selector", selector.name):
        scores = np.asarray(selector.score(known, queries, dict(settings), seed), dtype=np.float64)
        shape = (len(queries), known.ari.shape[1])
        if scores.shape != shape or not np.isfinite(scores).all():
            raise ValueError(f"it did not return finite scores of shape {shape}")
    return scores


def run_strategy(
    strategy: Strategy, features: Features, request: Request, context: Context
) -> Outcome:
    """Return the ranked candidates of ``strategy``, or raise ``PluginError``.

    An exception from the user's progress callback propagates unchanged.
    """
    with guard_plugin("strategy", strategy.name):
        try:
            outcome = strategy.search(features, request, context)
            return _validate_outcome(outcome, features.n_rows, context)
        except Exception as error:
            if (callback_error := request.monitor.callback_error) is not error:
                raise
    raise callback_error


def validate_labels(labels: ArrayLike, workspace: Workspace) -> IntArray:
    """Return ``labels`` as int64, or raise ``ValueError`` unless there is one integer per row."""
    array = np.asarray(labels)
    if array.shape != (workspace.n_rows,) or array.dtype.kind not in "iub":
        raise ValueError(f"it did not return one integer for each of {workspace.n_rows} rows")
    return array.astype(np.int64, copy=False)


def to_named_arrays(values: MetaFeatureValues, prefix: str) -> dict[str, np.ndarray]:
    """Convert an extractor's result to a dict. Unnamed values become "PREFIX_0", "PREFIX_1" ..."""
    if isinstance(values, Mapping):
        return {str(name): np.asarray(value) for name, value in values.items()}
    return {f"{prefix}_{index}": value for index, value in enumerate(np.ravel(values))}


def _compute_points(view: View, state: Arrays, features: Features) -> FloatArray:
    if DIMENSION_SCALES not in state:
        return _validate_points(view.transform(state, features), features.n_rows)
    own_state = {key: array for key, array in state.items() if key != DIMENSION_SCALES}
    return _compute_points(view, own_state, features) * state[DIMENSION_SCALES]


def _validate_points(points: ArrayLike, row_count: int) -> FloatArray:
    array = np.asarray(points, dtype=np.float64)
    if array.ndim != 2 or len(array) != row_count:
        raise ValueError(f"it returned shape {array.shape} for {row_count} rows")
    if not np.isfinite(array).all():
        raise ValueError("it returned values that are not finite")
    return array


def _validate_outcome(outcome: object, row_count: int, context: Context) -> Outcome:
    if not isinstance(outcome, Outcome):
        raise TypeError(f"it returned {outcome!r:.60} instead of an Outcome")
    candidates, challengers = list(outcome.candidates), list(outcome.challengers)
    for candidate in candidates + challengers:
        if not isinstance(candidate, Candidate) or not isinstance(candidate.partition, Partition):
            raise TypeError(f"{candidate!r:.60} is not a Candidate with a Partition")
        if len(candidate.partition.labels) != row_count:
            raise ValueError(f"a candidate does not have a label for each of {row_count} rows")
        if candidate.view not in context.components.views:
            raise ValueError(f"the view {candidate.view!r} of a candidate is not registered")
        has_mappings = all(isinstance(x, Mapping) for x in (candidate.params, candidate.view_state))
        if not has_mappings or not isinstance(candidate.score, Real):
            raise TypeError("a candidate has an invalid type of params, view_state or score")
    return Outcome(candidates, [str(note) for note in outcome.notes], challengers)
