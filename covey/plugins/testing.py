"""The test kit for plugin authors: one check for each kind of component.

Each check raises an ``AssertionError`` that states the violated requirement. The checks call the
component directly, not through the call boundary, so that its exceptions keep their tracebacks.
Where a check needs a context, pass ``covey.orchestrator.online.context.RunContext()``.
"""

import json
import math
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any, cast

import numpy as np
import pandas as pd

from covey.geometry import Partition, Workspace
from covey.geometry.arrays import FloatArray, IntArray
from covey.plugins.boundary import to_named_arrays
from covey.plugins.bundle import Arrays, Bundle
from covey.plugins.components import CVI, Algorithm, View
from covey.plugins.context import Context, MetaExtractor, Strategy
from covey.plugins.encoding import Claim, EncodedRows, Encoder
from covey.plugins.encoding_validation import (
    find_rare_strings,
    validate_block,
    validate_claims,
    validate_descriptor,
    validate_encoding,
)
from covey.plugins.extraction import Example, Known, Sample, Selector
from covey.plugins.labelling import (
    COMMON_SETTINGS,
    LABELS,
    LabelledTable,
    TableSample,
    TaskLabeller,
)
from covey.plugins.optimization import Optimizer, Problem, Trial
from covey.plugins.search import Request
from covey.plugins.spaces import Choice, Dimension, Float, Int, Params, Space, grid
from covey.tables import Features, infer_schema


def check_algorithm(algorithm: Algorithm) -> None:
    """Check that labels are reproducible integers, and that ``sweep`` and ``predict`` agree.

    Parameters
    ----------
    algorithm : Algorithm
        The algorithm to check. It must not modify the workspace.
    """
    points, _ = _generate_blobs()
    workspace = Workspace(points.copy())
    configurations = grid(algorithm.space, 6)
    if algorithm.shortlist is not None:
        configurations += algorithm.shortlist(workspace, range(2, 6), "best")[:3]
    _assert_true(_is_json(configurations), "parameters must be strings, numbers, booleans or None")
    fit_results = [np.asarray(algorithm.fit(workspace, params, 0)) for params in configurations]
    for params, labels in zip(configurations, fit_results, strict=True):
        is_valid = labels.shape == (len(points),) and labels.dtype.kind in "iub"
        _assert_true(is_valid, f"fit must return one integer per row, and did not for {params}")
        refitted = algorithm.fit(Workspace(points.copy()), params, 0)
        _assert_true(np.array_equal(labels, refitted), "the same seed must give the same labels")
    if algorithm.sweep is not None:
        results = list(algorithm.sweep(workspace, configurations, 0))
        _assert_true(len(results) == len(fit_results), "sweep must cover every configuration")
        for params, expected, actual in zip(configurations, fit_results, results, strict=True):
            is_equal = Partition(workspace, expected).key == Partition(workspace, actual).key
            _assert_true(is_equal, f"sweep must give the same partition as fit for {params}")
    if algorithm.learn is not None and algorithm.predict is not None:
        state = algorithm.learn(workspace, configurations[0], 0)
        _assert_serializable(Bundle(arrays=state))
        predicted = np.asarray(algorithm.predict(state, workspace))
        is_equal = Partition(workspace, predicted).key == Partition(workspace, fit_results[0]).key
        _assert_true(is_equal, "predict must give the same partition as fit")
        is_equal = np.array_equal(
            algorithm.predict(state, Workspace(points[::-3])), predicted[::-3]
        )
        _assert_true(is_equal, "predict must process each row independently")
        is_stored = np.isin(points, np.concatenate([np.ravel(x) for x in state.values()]))
        _assert_true(not is_stored.all(axis=1).any(), "the state must not contain a row")
    _assert_unmodified(workspace, points)


def check_cvi(index: CVI) -> None:
    """Check that an index is finite for separated clusters and invariant to the row order.

    Parameters
    ----------
    index : CVI
        The index to check. For a degenerate partition it may return NaN, but must not raise.
    """
    points, labels = _generate_blobs()
    workspace = Workspace(points.copy())
    value = float(index.compute(Partition(workspace, labels)))
    _assert_true(math.isfinite(value), "the index must be finite for three separated clusters")
    order = np.random.default_rng(0).permutation(len(points))
    shuffled = float(index.compute(Partition(Workspace(points[order]), labels[order])))
    _assert_true(math.isclose(value, shuffled, rel_tol=1e-4), "the row order must not matter")
    row_indices = np.arange(len(points))
    degenerate_partitions = {
        "one cluster": Partition(workspace, row_indices * 0),
        "a singleton cluster": Partition(workspace, np.minimum(row_indices, 1)),
        "identical rows": Partition(Workspace(np.ones_like(points)), labels),
    }
    for case, partition in degenerate_partitions.items():
        try:
            float(index.compute(partition))
        except Exception as error:
            raise AssertionError(f"the index must return NaN, not raise, for {case}") from error
    _assert_unmodified(workspace, points)


def check_encoder(encoder: Encoder, frame: pd.DataFrame, argument: str = "") -> None:
    """Check that an encoder stores no rare text, and transforms each row independently.

    Parameters
    ----------
    encoder : Encoder
        The encoder to check. It must accept missing values, and must not modify its input.
    frame : pandas.DataFrame
        Example columns for one claim, with some values that fewer than 5 rows have.
    argument : str, optional
        The text after the colon of the role.
    """
    names, schema = frame.columns.tolist(), infer_schema(frame)
    claims = encoder.group(frame, names) if encoder.group else [Claim("example", tuple(names))]
    try:
        if encoder.detect is not None:
            validate_claims(encoder.detect(frame, schema.columns, schema), names)
        claim = validate_claims(claims, names)[0]._replace(argument=argument, is_requested=True)
        frame = frame[list(claim.columns)]
        if encoder.parses_numbers:
            frame = schema.select_sources([schema[name] for name in claim.columns], frame)
        original = frame.copy()
        encoding = validate_encoding(encoder.fit(frame, claim))
        state = Bundle(json.loads(json.dumps(dict(encoding.state.meta))), encoding.state.arrays)
        if not encoding.dimension_count:
            return

        def transform_rows(rows: pd.DataFrame, state: Bundle = state) -> FloatArray:
            shape = len(rows), encoding.dimension_count
            return validate_block(encoder.transform(state, rows), shape, len(encoding.levels))

        values = transform_rows(frame, encoding.state)
        for rows in (slice(1), slice(None, None, -3)):
            is_equal = np.allclose(transform_rows(frame[rows]), values[rows], 0, 1e-4, True)
            _assert_true(is_equal, "transform must process each row independently")
        transform_rows(frame.iloc[:0].reindex([0, 1]))
        encoded_rows = EncodedRows(claim.name, values, frame, np.arange(len(frame)) % 2)
        for descriptor in encoder.describe(state, encoded_rows) if encoder.describe else ():
            validate_descriptor(descriptor, len(frame))
    except (TypeError, ValueError) as error:
        raise AssertionError(f"the encoder must follow the contract, but {error}") from error
    rare = [text for text in find_rare_strings(state.meta, frame) if text not in argument]
    _assert_true(not rare, f"the state must hold no text of fewer than 5 rows, such as {rare[:3]}")
    _assert_true(frame.equals(original), "frame must not be modified")


def check_view(view: View) -> None:
    """Check that a view has a numeric state and transforms each row independently.

    Parameters
    ----------
    view : View
        The view to check. Its points must be finite, even for missing values.
    """
    was_fitted = False
    for features in _generate_tables():
        original = features.values.copy()
        if (state := view.fit(features)) is None:
            continue
        was_fitted = True
        _assert_serializable(Bundle(arrays=state))
        points = np.asarray(view.transform(state, features))
        is_valid = points.ndim == 2 and len(points) == features.n_rows
        _assert_true(is_valid, "transform must return one point per row")
        for rows in (slice(0), slice(1), slice(None, None, -3)):
            actual, expected = view.transform(state, features.take_rows(rows)), points[rows]
            is_equal = actual.shape == expected.shape and np.allclose(actual, expected, atol=1e-6)
            _assert_true(is_equal, "transform must process each row independently")
        missing = replace(features, values=np.full_like(original, np.nan))
        is_finite = np.isfinite(points).all() and np.isfinite(view.transform(state, missing)).all()
        _assert_true(is_finite, "points must be finite, even where values are missing")
        is_unmodified = np.array_equal(original, features.values, equal_nan=True)
        _assert_true(is_unmodified, "features.values must not be modified")
    _assert_true(was_fitted, "fit must return a state for at least one table")


def check_meta_extractor(
    extractor: MetaExtractor, context: Context | None = None, settings: Params | None = None
) -> None:
    """Check that tables of any shape get reproducible values with the same names.

    Parameters
    ----------
    extractor : MetaExtractor
        The extractor to check. A trainable one is trained on eight small tables.
    context : Context, optional
        Required if the extractor uses other components or the ranker.
    settings : dict, optional
        Overrides of the default variant's training settings.
    """
    context = context or cast(Context, _StubContext())
    tables = [_generate_blobs(seed, 40 + 5 * seed, 2 + seed % 3) for seed in range(8)]

    def describe_table(points: FloatArray, labels: IntArray) -> Arrays:
        target = labels if extractor.uses_target else None
        sample = Sample(Workspace(points.copy()), len(points), ("kmeans", "dbscan"), target)
        description = extractor.describe(sample, context)
        _assert_unmodified(sample.workspace, points)
        return to_named_arrays(description, extractor.name)

    results = [describe_table(*table) for table in (*tables, tables[0])]
    if extractor.fit is not None and extractor.embed is not None:
        examples = [
            Example(results[index], np.array([index % 2, 0.5]), labels, f"family {index}")
            for index, (_, labels) in enumerate(tables)
        ]
        defaults = next(iter(extractor.variants.values()))
        weights = extractor.fit(examples, {**defaults, **(settings or {})}, context)
        _assert_serializable(weights)
        results = [to_named_arrays(extractor.embed(result, weights), "") for result in results]
    names = {tuple(result) for result in results}
    _assert_true(len(names) == 1 and all(names), "every table must get the same meta-features")
    values = np.array([list(result.values()) for result in results], dtype=float)
    is_valid = values.ndim == 2 and np.isfinite(values).any(axis=1).all()
    _assert_true(is_valid, "values must be scalars, and at least one must be finite")
    is_reproducible = np.allclose(values[0], values[-1], equal_nan=True)
    _assert_true(is_reproducible, "the same table must get the same values")


def check_optimizer(optimizer: Optimizer) -> None:
    """Check that proposals are reproducible and lie in the space, even after failed trials.

    Parameters
    ----------
    optimizer : Optimizer
        The optimizer to check.
    """
    space: Space = {
        "count": Int(2, 9),
        "method": Choice(["a", "b"]),
        "rate": Float(0.01, 1, log=True, when={"method": ["b"]}),
    }

    def run_trials() -> list[Trial]:
        trials: list[Trial] = []
        for params in islice(optimizer.propose(Problem(space, 16, 0, trials)), 16):
            active = {name: params.get(name) for name in space if space[name].applies(params)}
            is_valid = all(_contains_value(space[name], active[name]) for name in active)
            _assert_true(is_valid, f"the proposal {params} must lie in the space")
            trials.append(Trial(active, -abs(params["count"] - 5) if len(trials) % 4 else -np.inf))
        return trials

    trials = run_trials()
    _assert_true(len({repr(trial.params) for trial in trials}) > 1, "proposals must differ")
    _assert_true(trials == run_trials(), "the same seed must give the same proposals")


def check_selector(selector: Selector) -> None:
    """Check that every variant returns a finite, reproducible score per query and algorithm.

    Parameters
    ----------
    selector : Selector
        The selector to check.
    """
    rng = np.random.default_rng(0)
    known, queries = Known(rng.random((24, 5)), rng.random((24, 3))), rng.random((4, 5))
    for variant, settings in selector.variants.items():
        first, second = (np.asarray(selector.score(known, queries, settings, 0)) for _ in range(2))
        is_valid = first.shape == (4, 3) and np.isfinite(first).all()
        _assert_true(is_valid, f"{variant!r} must return a finite score per query and algorithm")
        _assert_true(np.allclose(first, second), "the same seed must give the same scores")


def check_strategy(strategy: Strategy, context: Context) -> None:
    """Check that a strategy is reproducible, respects ``request.k`` and returns valid view states.

    Parameters
    ----------
    strategy : Strategy
        The strategy to check.
    context : Context
        The context to pass to ``strategy.search``.
    """
    features = Features.from_numbers(_generate_blobs()[0])
    requests = [Request(k=range(3, 5), preset="fast", budget=6) for _ in range(2)]
    first, second = (strategy.search(features, request, context).candidates for request in requests)
    _assert_true(len(first) > 0, "three separated clusters must give a candidate")
    for candidate in first:
        _assert_true(candidate.partition.k in (3, 4), "every candidate must respect request.k")
        points = context.components.views[candidate.view].transform(candidate.view_state, features)
        _assert_true(np.allclose(points, candidate.partition.X), "view_state must give the points")
    is_equal = first[0].partition.key == second[0].partition.key
    _assert_true(is_equal, "the same seed must give the same best candidate")


def check_task_labeller(labeller: TaskLabeller, weights: Bundle | None = None) -> None:
    """Check that every column gets probabilities, even in a table without rows or column names.

    Parameters
    ----------
    labeller : TaskLabeller
        The labeller to check.
    weights : Bundle, optional
        The weights to load. By default, a trainable labeller is trained on a few small tables.
    """
    rng, column_names = np.random.default_rng(0), ("user", "churned", "spend", "day")

    def make_sample(row_count: int, names: tuple[str, ...] = column_names) -> TableSample:
        users = np.array([f"u{row % 7}" for row in range(row_count)], dtype=object)
        days = np.arange(row_count).astype("datetime64[D]").astype("datetime64[s]")
        columns = users, rng.random(row_count).round(), rng.random(row_count), days
        return TableSample(names, columns, "shop")

    if weights is None and labeller.fit is not None:
        tables = [LabelledTable(make_sample(20), LABELS, f"family {index}") for index in range(12)]
        weights = labeller.fit(tables, {**COMMON_SETTINGS, **labeller.settings, **labeller.quick})
        _assert_serializable(weights)
    scorer = labeller.load(weights or Bundle())
    for sample in (make_sample(20), make_sample(0), make_sample(3, ("",) * 4)):
        scores = np.asarray(scorer(sample))
        _assert_true(scores.shape == (4, len(LABELS)), "the shape must be (n_columns, n_labels)")
        is_valid = (scores >= 0).all() and np.allclose(scores.sum(axis=1), 1, atol=1e-3)
        _assert_true(is_valid, "each column's probabilities must be non-negative and sum to 1")


class _StubContext:
    """A context with an empty knowledge base, and without components or a ranker."""

    seed = 0

    def stored(self, part: str) -> None:
        return None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        raise AssertionError(f"the component uses context.{name}, so pass a context to the check")


def _generate_blobs(
    seed: int = 0, row_count: int = 90, column_count: int = 3
) -> tuple[FloatArray, IntArray]:
    """Generate three well-separated clusters scaled to [0, 1], and their labels."""
    labels = np.arange(row_count) % 3
    noise = np.random.default_rng(seed).normal(size=(row_count, column_count))
    points = 8 * np.eye(3, column_count)[labels] + noise
    return (points - points.min(axis=0)) / np.ptp(points, axis=0), labels


def _generate_tables() -> list[Features]:
    """Generate a numeric table, a wide and skewed one, counts, and one with NaN and categories."""
    points, labels = _generate_blobs(row_count=150)
    noise = np.random.default_rng(1).random((len(points), 16))
    wide = np.hstack([np.exp(8 * points), points + noise[:, :3] / 100, noise])
    mixed = np.column_stack([np.where(noise[:, :3] < 0.1, np.nan, points), labels, labels // 2])
    with_categories = Features(mixed, tuple("abcde"), np.array([0, 0, 0, 3, 2]))
    counts = np.round(20 * noise * wide[:, :1] ** 0.5)
    return [*map(Features.from_numbers, (points, wide, counts)), with_categories]


def _contains_value(dimension: Dimension, value: Any) -> bool:
    if isinstance(dimension, Float):
        return value is not None and dimension.low <= value <= dimension.high
    return value in dimension.values


def _is_json(value: object) -> bool:
    try:
        json.dumps(value)
    except TypeError:
        return False
    return True


def _assert_serializable(bundle: Bundle) -> None:
    is_numeric = all(np.asarray(array).dtype.kind in "biuf" for array in bundle.arrays.values())
    _assert_true(is_numeric and _is_json(dict(bundle.meta)), "store only numeric arrays and JSON")


def _assert_unmodified(workspace: Workspace, points: FloatArray) -> None:
    _assert_true(np.array_equal(workspace.X, points), "the shared workspace.X must not be modified")


def _assert_true(condition: object, message: str) -> None:
    # Not an assert statement, which "python -O" would remove.
    if not condition:
        raise AssertionError(message)
