"""Two strategy templates: select an algorithm and tune it, or tune several algorithms jointly."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from covey.errors import InputError
from covey.orchestrator.online.extraction import THESIS_ALGORITHMS, THESIS_VIEW
from covey.orchestrator.online.recommendation import recommend_algorithms
from covey.orchestrator.online.tuning.objectives import ObjectiveSpec, make_objective
from covey.orchestrator.online.tuning.search import get_valid_cluster_counts, tune_algorithms
from covey.orchestrator.online.tuning.warm_starts import select_warm_starts
from covey.plugins import Candidate, Context, Features, Outcome, Params, Request
from covey.plugins.boundary import fit_view
from covey.registry import BUILT_IN

_DEFAULT_BUDGETS = {"fast": 20, "default": 50, "best": 150}


@dataclass(frozen=True)
class SelectThenTune:
    """Tune the recommended algorithm, or the next one if it produces no valid partition.

    ``extractor`` and ``objective`` are the defaults of the ``Request`` fields of those names.
    """

    extractor: str
    objective: ObjectiveSpec

    def __call__(self, features: Features, request: Request, context: Context) -> Outcome:
        tuner, names = _Tuner(features, request, context, self.objective), request.algorithms or ()
        datasets = context.stored("datasets")
        if unknown := [n for n in names if datasets and n not in datasets.meta["algorithms"]]:
            missing = ", ".join(unknown)
            if request.extractor or request.selector:
                raise InputError(
                    f"The knowledge base has no record of {missing}, so extractor and selector "
                    "cannot select an algorithm: remove them, or run 'covey learn'."
                )
            note = f"The knowledge base has no record of {missing}, so none was selected."
            return _require_candidates(tuner.run_search(names, notes=[note]), request)
        request.monitor.report("Selecting an algorithm", 0, 1)
        recommendation = recommend_algorithms(
            features,
            context,
            extractor=request.extractor or self.extractor,
            selector=request.selector,
            algorithms=_exclude_algorithms(
                request.algorithms or context.components.algorithms, request
            ),
            request=request,
        )
        notes = recommendation.format_explanation()
        for algorithm in recommendation.ranking:
            warm_starts = select_warm_starts(algorithm, recommendation, context, k=request.k)
            outcome = tuner.run_search([algorithm], warm_starts, notes)
            if outcome.candidates:
                break
            notes.append(f"{algorithm} gave no partition with a wanted number of clusters.")
        return _require_candidates(outcome, request)


@dataclass(frozen=True)
class TuneJointly:
    """Tune the clustering thesis's four algorithms and all third-party ones in one joint space.

    ``objective`` is the default of ``Request.objective``.
    """

    objective: ObjectiveSpec

    def __call__(self, features: Features, request: Request, context: Context) -> Outcome:
        catalogue = context.components.algorithms
        third_party = [name for name in catalogue if catalogue.get_origin(name) != BUILT_IN]
        tuner = _Tuner(features, request, context, self.objective)
        outcome = tuner.run_search(
            request.algorithms
            or _exclude_algorithms([*THESIS_ALGORITHMS, *third_party, *request.spaces], request)
        )
        return _require_candidates(outcome, request)


class _Tuner:
    """Hyperparameter searches in the ``thesis`` view, which share one workspace and objective."""

    def __init__(
        self, features: Features, request: Request, context: Context, objective: ObjectiveSpec
    ) -> None:
        if THESIS_VIEW in request.exclude:
            raise InputError(
                f"This strategy needs the view {THESIS_VIEW!r}: remove it from exclude."
            )
        if (fitted_view := fit_view(context.components.views[THESIS_VIEW], features)) is None:
            raise InputError(
                "This strategy needs a non-constant column with under 30% missing values; "
                "impute the missing values, or use the strategy 'portfolio'."
            )
        self._workspace, self._state = fitted_view
        self._request, self._context, self._spec = request, context, request.objective or objective
        self._objective = make_objective(self._spec, self._workspace, context)

    def run_search(
        self,
        algorithms: Sequence[str],
        warm_starts: Sequence[tuple[str, Params]] = (),
        notes: Sequence[str] = (),
    ) -> Outcome:
        """Tune ``algorithms`` jointly, and return their distinct valid partitions, best first."""
        request, catalogue = self._request, self._context.components.algorithms
        optimizer = request.optimizer or "tpe"
        budget = _DEFAULT_BUDGETS[request.preset] if request.budget is None else request.budget
        steps = tune_algorithms(
            self._workspace,
            {name: request.spaces.get(name, catalogue[name].space) for name in algorithms},
            self._objective,
            self._context,
            optimizer=optimizer,
            budget=budget,
            warm_starts=warm_starts[: max(budget // 2, 1)],
            k=request.k,
            monitor=request.monitor,
            request=request,
        )
        cluster_counts = get_valid_cluster_counts(request.k, self._workspace)
        distinct: dict[bytes, Candidate] = {}
        for name, params, partition, score in sorted(steps, key=lambda step: -step.score):
            if partition.k in cluster_counts and partition.key not in distinct:
                score = score if math.isfinite(score) else math.nan
                distinct[partition.key] = Candidate(partition, self._state, name, params, score)
        objective_name = self._spec if isinstance(self._spec, str) else " + ".join(self._spec)
        summary = f"{optimizer} tried {len(steps)} configurations of {', '.join(algorithms)}"
        note = f"The optimizer {summary}, judged by {objective_name}."
        return Outcome(list(distinct.values()), [*notes, note])


def _exclude_algorithms(names: Iterable[str], request: Request) -> list[str]:
    if not (remaining := [name for name in dict.fromkeys(names) if name not in request.exclude]):
        raise InputError("exclude leaves no algorithm to search: remove a name from it.")
    return remaining


def _require_candidates(outcome: Outcome, request: Request) -> Outcome:
    if outcome.candidates:
        return outcome
    expected = f"k={request.k[0]}..{request.k[-1]}" if request.k else "two or more"
    raise InputError(
        f"No evaluated configuration produced {expected} clusters; "
        "allow other algorithms, another k or a larger budget."
    )
