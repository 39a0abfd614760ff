"""Training of the regressors, the meta-feature extractors and the ranker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from covey.errors import CoveyError, MissingExtraError
from covey.knowledge.store import KnowledgeBase
from covey.orchestrator.offline.artifacts import build_extractor_artifacts
from covey.orchestrator.offline.cache import compute_fingerprint, compute_source_digest
from covey.orchestrator.offline.grid_search import SearchResults
from covey.orchestrator.offline.jobs import Artifacts, TrainingCall
from covey.orchestrator.offline.ranker.stage import learn_ranker
from covey.orchestrator.offline.regressor import train_regressors
from covey.orchestrator.offline.results import CorpusResults
from covey.orchestrator.online.extraction import get_extractor_artifact_name
from covey.plugins import Bundle, Params


class TrainingTask(NamedTuple):
    """One unit of training. Only an extractor's task has a ``variant``."""

    name: str
    cache_key: str
    call: TrainingCall
    variant: str | None = None


@dataclass
class KnowledgeBuilder:
    """The training steps of ``run_offline_phase``. A step that fails is skipped and recorded.

    Parameters
    ----------
    results : CorpusResults
        The training data.
    variants : mapping of str to sequence of str
        The variants to train, by extractor name.
    generated_count : int
        The number of generated tables to add to the ranker's training set.
    setting_overrides : dict of str to dict
        Settings that replace those of every variant, by extractor name.
    fallback : KnowledgeBase or mapping of str to Bundle
        The source of extractor weights whose training requires an extra that is not installed.
    seed : int, optional
        The seed of the regressors and the extractors. The default is that of ``results``.
    initial_ranker : Bundle, optional
        The ranker from whose weights the training starts.

    Attributes
    ----------
    skipped : dict of str to list of str
        The names of the components that were not trained, by error message.
    copied_artifacts : list of str
        The names of the artifacts that were taken from ``fallback``.
    """

    results: CorpusResults
    variants: Mapping[str, Sequence[str]]
    generated_count: int = 0
    setting_overrides: dict[str, Params] = field(default_factory=dict)
    fallback: KnowledgeBase | Artifacts = field(default_factory=dict)
    seed: int | None = None
    initial_ranker: Bundle | None = None
    skipped: dict[str, list[str]] = field(default_factory=dict, init=False)
    copied_artifacts: list[str] = field(default_factory=list, init=False)

    def create_regressor_task(self, search_results: SearchResults) -> TrainingTask:
        """Create the task that trains all ARI regressors on ``search_results``."""
        key = f"{compute_source_digest(train_regressors.__module__)} {self.results.indexed_count}"
        call = partial(train_regressors, search_results, seed=self.seed)
        return TrainingTask("regressors", f"{key} {self.seed}", call)

    def create_extractor_tasks(self, tables: Sequence[str]) -> list[TrainingTask]:
        """Create a task for each extractor variant, which trains it on ``tables``."""
        context, tasks = self.results.context, []
        seed = context.seed if self.seed is None else self.seed
        extractors = context.components.meta_extractors
        self.results.describe_tables(list(self.variants))
        for name, variants in self.variants.items():
            described_tables = list(self.results.get_examples(name, tables))
            for variant in variants:
                settings = extractors[name].variants[variant] | self.setting_overrides.get(name, {})
                fingerprint = compute_fingerprint(extractors, name)
                key = f"{fingerprint} {variant} {settings} {described_tables} {seed}"
                call = self.results.create_fit_call(name, settings, tables, seed)
                tasks.append(TrainingTask(name, key, call, variant))
        return tasks

    def run_training_tasks(self, tasks: Sequence[TrainingTask], tables: Sequence[str]) -> Artifacts:
        """Run the ``tasks`` that are not cached in parallel, and return the artifacts of all."""
        calls = {f"{task.cache_key} {self.results.algorithms_key}": task.call for task in tasks}
        entries = self.results.get_entries(tables)
        outputs = self.results.executor.run_cached_calls("Training", calls, entries)
        artifacts: Artifacts = {}
        for task, output in zip(tasks, outputs, strict=True):
            try:
                if isinstance(output, CoveyError):
                    output = self._load_fallback_weights(task, output)
                if task.variant is not None:
                    output = build_extractor_artifacts(
                        self.results, tables, task.name, task.variant, output.get("weights")
                    )
                artifacts |= output
            except CoveyError as error:
                self._record_skipped(task.name, error)
        return artifacts

    def train_ranker(self, tables: Sequence[str]) -> Artifacts:
        """Train the ranker and the verdict on ``tables`` and on the generated tables."""
        entries = self.results.get_entries(tables)
        try:
            return dict(
                learn_ranker(
                    self.results.executor, entries, self.generated_count, self.initial_ranker
                )
            )
        except CoveyError as error:
            self._record_skipped("the ranker", error)
            return {}

    def format_notes(self) -> list[str]:
        """Return one note for each error in ``skipped``."""
        return [f"Not learned: {', '.join(names)}. {text}" for text, names in self.skipped.items()]

    def _load_fallback_weights(self, task: TrainingTask, error: CoveyError) -> Artifacts:
        """Load the weights from ``fallback`` if ``error`` is a missing extra; else raise it."""
        if task.variant is None or not isinstance(error, MissingExtraError):
            raise error
        extractor = self.results.context.components.meta_extractors[task.name]
        artifact_name = get_extractor_artifact_name("extractor", extractor, task.variant)
        if (weights := self.fallback.get(artifact_name)) is None:
            raise error
        self._record_skipped(task.name, error)
        self.copied_artifacts.append(artifact_name)
        return {"weights": weights}

    def _record_skipped(self, name: str, error: CoveyError) -> None:
        if name not in (names := self.skipped.setdefault(str(error), [])):
            names.append(name)
