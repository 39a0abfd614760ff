"""Pipeline stages that check a ``Guidance``, and apply it to the candidates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey.errors import InputError
from covey.orchestrator.online.graph_candidates import MAX_CLUSTERS
from covey.orchestrator.online.guidance.column_weights import rank_by_column_weights
from covey.orchestrator.online.guidance.constraints import (
    build_constraint_graph,
    check_cluster_count,
)
from covey.orchestrator.online.guidance.hypotheses import normalize_scores
from covey.orchestrator.online.guidance.inputs import Interview
from covey.orchestrator.online.guidance.requirements import Requirements
from covey.orchestrator.online.guidance.sampling import select_guided_rows
from covey.orchestrator.online.guidance.sizes import enforce_min_size
from covey.orchestrator.online.search import SearchResult
from covey.plugins import Candidate, Context, Features, Guidance, Outcome, Partition, Request
from covey.plugins.boundary import DIMENSION_SCALES, fit_view


def get_cluster_counts(request: Request) -> range:
    """Return the numbers of clusters that ``request.k`` and the minimum size allow."""
    counts, fraction = (
        request.k or range(2, MAX_CLUSTERS + 1),
        request.guidance.min_cluster_fraction,
    )
    return range(counts.start, min(counts.stop, int(1 / max(fraction, 1e-6) + 1e-6) + 1))


def check_guidance(request: Request) -> None:
    """Raise ``InputError`` if no clustering can satisfy ``request``."""
    if not (counts := get_cluster_counts(request)):
        raise InputError(
            f"{counts.start} clusters of min_cluster_size need more rows than the table has: lower "
            "k or min_cluster_size."
        )
    if request.metric and request.guidance.column_weights is not None:
        raise InputError(
            "column_weights cannot be combined with metric: scale the columns instead."
        )
    if len(request.guidance.constrained_rows):
        check_cluster_count(build_constraint_graph(request.guidance), counts[-1])


def guide_search(
    search: SearchResult,
    features: Features,
    request: Request,
    context: Context,
    interview: Interview | None,
) -> tuple[SearchResult, Requirements]:
    """Ask the questions of ``interview``, then add and rerank candidates to suit the guidance.

    ``features`` has all rows, to which ``request.guidance`` refers.
    """
    guidance, sample, counts = request.guidance, search.sample, get_cluster_counts(request)
    requirements = Requirements(features, sample, guidance, guidance.answers[:0], request.n_jobs)
    fraction, has_rows = guidance.min_cluster_fraction, bool(interview or len(guidance.guided_rows))
    if not (search.outcome.candidates and (interview or requirements.is_active)):
        return search, requirements
    # An unguided search does not pay for these imports.
    from covey.orchestrator.online.guidance.candidates import rank_by_posterior
    from covey.orchestrator.online.guidance.outcome import rank_by_outcome
    from covey.orchestrator.online.guidance.posterior import fit_posterior
    from covey.orchestrator.online.guidance.questions import ask_questions

    sampled, notes = guidance.take_rows(sample.row_indices), []
    candidates = enforce_min_size(normalize_scores(search.outcome.candidates), fraction, counts[0])
    base, seed = _create_base_candidate(candidates, sample.features, request, context), context.seed
    if DIMENSION_SCALES in base.view_state:
        candidates = rank_by_column_weights(candidates, base)
    if sampled.outcome is not None:
        candidates, note = rank_by_outcome(
            candidates, base, sampled.outcome, fraction, counts, seed
        )
        notes.append(note)
    if has_rows:
        labelled = select_guided_rows(sampled.labelled_rows, sample.features, sampled)
        class_count = len(build_constraint_graph(sampled).labelled_components)
        posterior = fit_posterior(candidates, sample.features, sampled, labelled, counts[-1])
        if interview:
            answers = ask_questions(posterior, interview, guidance, sample.row_indices, seed)
            guidance = replace(guidance, answers=answers)
            sampled = guidance.take_rows(sample.row_indices)
        trusted = sampled.answers[posterior.find_trusted_answers(sampled.answers)]
        trusted[:, :2] = sample.row_indices[trusted[:, :2]]
        requirements = replace(requirements, guidance=guidance, trusted_answers=trusted)
        if posterior.rows:
            candidates = rank_by_posterior(
                candidates, base, posterior, sampled.constrained_rows, counts
            )
            candidates = enforce_min_size(candidates, fraction, max(counts[0], class_count))
        notes += _describe_guidance(guidance, len(trusted))
    search = search._replace(
        outcome=Outcome(candidates, [*search.outcome.notes, *notes]),
        rescore_candidates=lambda items: np.array([item.score for item in items]),
    )
    return search, replace(requirements, notes=tuple(notes))


def _create_base_candidate(
    candidates: Sequence[Candidate], features: Features, request: Request, context: Context
) -> Candidate:
    """Return a candidate in the view "standard", which omits no column, if that view is allowed."""
    base = next((item for item in candidates if item.view == "standard"), candidates[0])
    if base.view == "standard" or request.views or request.metric or "standard" in request.exclude:
        return base
    if (fitted_view := fit_view(context.components.views["standard"], features)) is None:
        return base
    partition = Partition(fitted_view[0], base.partition.labels)
    return replace(base, partition=partition, view_state=fitted_view[1])


def _describe_guidance(guidance: Guidance, trusted_count: int) -> list[str]:
    answer_count = int(np.sum(guidance.answers[:, 2] >= 0))
    counts = {
        "known labels": len(guidance.labelled_rows),
        "must-link pairs": len(guidance.must_link),
        "cannot-link pairs": len(guidance.cannot_link),
        "answers": answer_count,
        "answers set aside as probably wrong": answer_count - trusted_count,
    }
    parts = [f"{name}: {count:,}" for name, count in counts.items() if count]
    return [f"Your guidance steered the search ({'; '.join(parts)})."] if parts else []
