"""The tuning loop: an optimizer proposes, an algorithm fits, and an objective scores."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from covey.errors import InputError
from covey.geometry import Partition, Workspace
from covey.orchestrator.online.tuning.joint_space import JointSpace
from covey.orchestrator.online.tuning.objectives import Objective
from covey.plugins import Context, Monitor, Optimizer, Params, Problem, Request, Space, Trial
from covey.plugins.boundary import run_algorithm, run_optimizer
from covey.plugins.spaces import grid, list_member_spaces, restrict_cluster_counts

# After this many consecutive duplicates the optimizer has converged, and a random trial is added.
_MAX_CONSECUTIVE_DUPLICATES = 3


class TuningStep(NamedTuple):
    """A fitted configuration. ``score`` is -inf if it is undefined or the cluster count invalid."""

    algorithm: str
    params: Params
    partition: Partition
    score: float


def tune_algorithms(
    workspace: Workspace,
    spaces: Mapping[str, Space],
    objective: Objective,
    context: Context,
    *,
    optimizer: str = "tpe",
    budget: int = 50,
    warm_starts: Sequence[tuple[str, Params]] = (),
    k: range | None = None,
    monitor: Monitor | None = None,
    request: Request | None = None,
) -> list[TuningStep]:
    """Search the joint space of one or more algorithms.

    No configuration is fitted twice, and no partition is scored twice for the same algorithm.

    Parameters
    ----------
    workspace : Workspace
        The points to cluster.
    spaces : mapping of str to search space
        The space of each algorithm, by name.
    objective : callable
        The function to maximize; see ``make_objective``.
    context : Context
        The components and the seed.
    optimizer : str, default "tpe"
        The name of the optimizer.
    budget : int, default 50
        The number of distinct configurations to evaluate, including the warm starts.
    warm_starts : sequence of (str, dict), optional
        The algorithm names and configurations to evaluate first.
    k : range, optional
        The valid numbers of clusters.
    monitor : Monitor, optional
        Receives the progress, and may stop the search once there is a valid partition.
    request : Request, optional
        The enclosing search, whose timeouts apply to algorithms without ``bounded_runtime``.

    Returns
    -------
    list of TuningStep
        The configurations that were fitted successfully, in order of evaluation.
    """
    if budget < 1:
        raise InputError(f"budget is {budget}; give at least 1.")
    monitor, component = monitor or Monitor(), context.components.optimizers[optimizer]
    # Each member of a SpaceUnion is a separate branch of the joint space.
    algorithms, branches = {}, {}
    for name, space in spaces.items():
        for index, member in enumerate(list_member_spaces(restrict_cluster_counts(space, k))):
            branch = f"{name}/{index}" if index else name
            algorithms[branch], branches[branch] = context.components.algorithms[name], member
    joint = JointSpace(branches)
    cluster_counts = get_valid_cluster_counts(k, workspace)
    steps: list[TuningStep] = []
    scored_partitions: dict[tuple[str, bytes], tuple[Partition, float]] = {}

    def evaluate_params(joint_params: Params) -> float:
        branch, params = joint.decode_params(joint_params)
        algorithm, name = algorithms[branch], algorithms[branch].name
        results = list(run_algorithm(algorithm, workspace, [params], context.seed, request))
        if not results:
            return -math.inf
        partition = Partition(workspace, results[0][1])
        if (key := (name, partition.key)) not in scored_partitions:
            score = objective(partition, name) if partition.k in cluster_counts else math.nan
            scored_partitions[key] = partition, score if math.isfinite(score) else -math.inf
        steps.append(TuningStep(name, params, *scored_partitions[key]))
        return steps[-1].score

    history = _TrialHistory()
    starts = (joint.encode_params(name, params) for name, params in warm_starts if name in spaces)
    proposals = _generate_proposals(component, joint, history, budget, context.seed)
    for params in chain(map(joint.clip_params, starts), proposals):
        if history.add_trial(params, evaluate_params):
            monitor.report("Tuning", len(history.scores), budget)
        has_valid_step = any(step.partition.k in cluster_counts for step in steps)
        if len(history.scores) >= budget or (has_valid_step and monitor.should_stop()):
            break
    return steps


def get_valid_cluster_counts(k: range | None, workspace: Workspace) -> range:
    """Return ``k``, or by default every count except one cluster and one cluster per row."""
    return k or range(2, workspace.n_rows)


class _TrialHistory:
    """All trials in order, and the score of each distinct configuration."""

    def __init__(self) -> None:
        self.trials: list[Trial] = []
        self.scores: dict[str, float] = {}

    def is_new(self, params: Params) -> bool:
        """Return whether ``params`` has not been evaluated."""
        return repr(params) not in self.scores

    def add_trial(self, params: Params, evaluate: Callable[[Params], float]) -> bool:
        """Append a trial, and return whether ``params`` was new and had to be evaluated."""
        if is_new := self.is_new(params):
            self.scores[repr(params)] = evaluate(params)
        self.trials.append(Trial(params, self.scores[repr(params)]))
        return is_new


def _generate_proposals(
    optimizer: Optimizer, joint: JointSpace, history: _TrialHistory, budget: int, seed: int
) -> Iterator[Params]:
    """Yield the optimizer's proposals, and random untried ones when it has no new proposal."""
    untried, duplicate_count = filter(history.is_new, _shuffle_grid(joint, 4 * budget, seed)), 0
    problem = Problem(joint.space, budget - len(history.scores), seed, history.trials)
    for params in run_optimizer(optimizer, problem, joint.clip_params):
        duplicate_count = 0 if history.is_new(params) else duplicate_count + 1
        yield params
        if duplicate_count >= _MAX_CONSECUTIVE_DUPLICATES:
            if (fallback := next(untried, None)) is None:
                return
            duplicate_count = 0
            yield fallback
    yield from untried


def _shuffle_grid(joint: JointSpace, limit: int, seed: int) -> Iterator[Params]:
    """Yield at most ``limit`` grid configurations per algorithm, in random order."""
    configurations = [
        joint.clip_params(joint.encode_params(name, params))
        for name, space in joint.spaces.items()
        for params in grid(space, limit)
    ]
    for index in np.random.default_rng(seed).permutation(len(configurations)):
        yield configurations[index]
