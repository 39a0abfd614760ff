"""Optimization of an extractor's layer sizes and other settings with Optuna's TPE sampler."""

from itertools import islice

from covey.evaluation.comparisons.cross_validation import CrossValidation
from covey.evaluation.comparisons.extractors import SUMMARY_K, evaluate_neighbour_ranking
from covey.evaluation.comparisons.meta_features import refit_meta_features
from covey.evaluation.comparisons.statistics import compute_group_means
from covey.plugins import Params
from covey.plugins.boundary import run_optimizer
from covey.plugins.optimization import Problem, Trial


def optimize_extractor_settings(cv: CrossValidation, name: str, trial_count: int) -> Params:
    """Search the settings of an extractor for the highest cross-validated rank correlation.

    Parameters
    ----------
    cv : CrossValidation
        The folds of a corpus.
    name : str
        The name of an extractor that has a ``fit`` function and a search space.
    trial_count : int
        The number of settings to evaluate in addition to the defaults.

    Returns
    -------
    dict
        The overrides of the default settings; empty if no trial improves on them.
    """
    components = cv.context.components
    extractor = components.meta_extractors[name]
    default_settings = next(iter(extractor.variants.values()))

    def run_trial(overrides: Params, number: int) -> Trial:
        stage = f"Trying settings {number} of {trial_count} for {name}"
        folds = refit_meta_features(cv, name, default_settings | overrides, stage)
        correlations = evaluate_neighbour_ranking(cv, folds, SUMMARY_K)["src"]
        return Trial(overrides, float(compute_group_means(correlations, cv.groups).mean()))

    default_trial = run_trial({}, 0)
    trials: list[Trial] = []
    problem = Problem(extractor.space, trial_count, cv.context.seed, trials)
    for overrides in islice(run_optimizer(components.optimizers["tpe"], problem), trial_count):
        trials.append(run_trial(overrides, len(trials) + 1))
    return max([default_trial, *trials], key=lambda trial: trial.score).params
