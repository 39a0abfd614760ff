"""Optimizers based on Optuna's samplers."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from covey._utils.optional import require_optional
from covey.plugins import Choice, Float, Optimizer, Params, Problem, Space
from covey.plugins.spaces import Dimension

if TYPE_CHECKING:
    import optuna

_MAX_STARTUP_TRIALS = 10


def propose_tpe(problem: Problem) -> Iterator[Params]:
    """Propose configurations with the tree-structured Parzen estimator."""
    from optuna.samplers import TPESampler

    sampler = TPESampler(n_startup_trials=_count_startup_trials(problem), seed=problem.seed)
    return _run_sampler(sampler, problem)


def propose_random(problem: Problem) -> Iterator[Params]:
    """Propose independent random configurations."""
    from optuna.samplers import RandomSampler

    return _run_sampler(RandomSampler(seed=problem.seed), problem)


def propose_gp(problem: Problem) -> Iterator[Params]:
    """Propose configurations by Bayesian optimization with a Gaussian process."""
    from optuna.samplers import GPSampler

    require_optional("torch", "The optimizer 'gp'", "train")
    with _suppress_optuna_output():
        sampler = GPSampler(
            n_startup_trials=_count_startup_trials(problem),
            seed=problem.seed,
            deterministic_objective=True,
            warn_independent_sampling=False,
        )
    return _run_sampler(sampler, problem)


def _count_startup_trials(problem: Problem) -> int:
    """Count the trials before the model is used. Three or more warm starts replace random ones."""
    warm_start_count = len(problem.trials)
    return warm_start_count if 2 < warm_start_count < _MAX_STARTUP_TRIALS else _MAX_STARTUP_TRIALS


def _run_sampler(sampler: "optuna.samplers.BaseSampler", problem: Problem) -> Iterator[Params]:
    """Drive ``sampler`` through Optuna's ask-and-tell interface."""
    from optuna import create_study, create_trial

    with _suppress_optuna_output():
        study = create_study(direction="maximize", sampler=sampler)
    space, reported_count = problem.space, 0
    while True:
        # Warm starts and random fallback trials did not come from study.ask.
        for params, score in problem.trials[reported_count:]:
            distributions = {name: _to_distribution(space[name]) for name in params}
            encoded = {name: _encode_value(space[name], value) for name, value in params.items()}
            study.add_trial(create_trial(params=encoded, distributions=distributions, value=score))
        reported_count = len(problem.trials)
        with _suppress_optuna_output():
            trial = study.ask()
            proposal = _suggest_params(trial, space)
        yield proposal
        study.tell(trial, problem.trials[reported_count].score)
        reported_count += 1


@contextmanager
def _suppress_optuna_output() -> Iterator[None]:
    """Suppress warnings and this thread's Optuna log records, without changing the log level.

    Optuna logs each new study, and warns of infinite scores, which it correctly ranks last.
    """
    handlers, thread_id = list(logging.getLogger("optuna").handlers), threading.get_ident()

    def is_from_other_thread(record: logging.LogRecord) -> bool:
        return record.thread != thread_id

    for handler in handlers:
        handler.addFilter(is_from_other_thread)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for handler in handlers:
            handler.removeFilter(is_from_other_thread)


def _suggest_params(trial: "optuna.Trial", space: Space) -> Params:
    params: Params = {}
    for name, dimension in space.items():
        if not dimension.applies(params):
            continue
        if isinstance(dimension, Choice):
            value = dimension.values[trial.suggest_categorical(name, range(len(dimension.values)))]
        elif isinstance(dimension, Float):
            value = trial.suggest_float(name, dimension.low, dimension.high, log=dimension.log)
        else:
            value = trial.suggest_int(
                name, dimension.low, dimension.values[-1], step=dimension.step
            )
        params[name] = value
    return params


def _to_distribution(dimension: Dimension) -> "optuna.distributions.BaseDistribution":
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    if isinstance(dimension, Choice):
        return CategoricalDistribution(range(len(dimension.values)))
    if isinstance(dimension, Float):
        return FloatDistribution(dimension.low, dimension.high, log=dimension.log)
    return IntDistribution(dimension.low, dimension.values[-1], step=dimension.step)


def _encode_value(dimension: Dimension, value: Any) -> Any:
    """Encode the value of a ``Choice`` as its index, so that it may have any type."""
    return list(dimension.values).index(value) if isinstance(dimension, Choice) else value


OPTIMIZERS = [
    Optimizer("tpe", propose_tpe, description="tree-structured Parzen estimator"),
    Optimizer("random", propose_random, description="random search"),
    Optimizer("gp", propose_gp, description="Gaussian process; needs the 'train' extra"),
]
