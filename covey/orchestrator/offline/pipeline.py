"""The off-line pipeline: from a corpus to the artifacts of a knowledge base."""

from collections.abc import Iterator, Sequence

from covey.orchestrator.offline.artifacts import build_datasets_artifact, build_warm_start_artifacts
from covey.orchestrator.offline.builder import KnowledgeBuilder, TrainingTask
from covey.orchestrator.offline.jobs import Artifacts
from covey.orchestrator.offline.ranker.stage import learn_graph_ranker

PARTS = ("extractors", "regressors", "ranker")
# This part needs a corpus of large tables, so it is built only on request.
GRAPH_PART = "graph_ranker"


def run_offline_phase(
    builder: KnowledgeBuilder, tables: Sequence[str] | None = None, parts: Sequence[str] = PARTS
) -> Iterator[Artifacts]:
    """Search the tables exhaustively, train the regressors and extractors, then the ranker.

    Parameters
    ----------
    builder : KnowledgeBuilder
        The corpus results and the training options. It records what could not be trained.
    tables : sequence of str, optional
        The names of the training tables. The default is the whole corpus.
    parts : sequence of str
        The elements of ``PARTS``, or ``GRAPH_PART``, to build.

    Yields
    ------
    mapping of str to Bundle
        Completed artifacts by name. The ranker's are yielded separately, so that the caller can
        save the others before its long training starts.
    """
    results = builder.results
    if "regressors" in parts or "extractors" in parts:
        search_results = results.get_search_results(tables, with_indices="regressors" in parts)
        tables = list(search_results)
        artifacts: Artifacts = {}
        tasks: list[TrainingTask] = []
        if "regressors" in parts:
            artifacts |= build_warm_start_artifacts(search_results, results.context)
            tasks.append(builder.create_regressor_task(search_results))
        if "extractors" in parts:
            artifacts |= build_datasets_artifact(results, tables)
            tasks += builder.create_extractor_tasks(tables)
        yield artifacts | builder.run_training_tasks(tasks, tables)
    if "ranker" in parts:
        yield builder.train_ranker(tables or list(results.entries))
    if GRAPH_PART in parts:
        entries = results.get_entries(tables or list(results.entries))
        yield learn_graph_ranker(results.executor, entries, builder.generated_count)
