"""The units of work of the off-line phase.

A job computes one result for one table. A training call computes artifacts from many tables.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from covey._utils.threads import lazy_property
from covey.orchestrator.offline.corpus import CorpusTable
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.extraction import build_extractor_sample
from covey.plugins import Bundle, Workspace

Artifacts = dict[str, Bundle]
TrainingCall = Callable[[RunContext], Artifacts]


@dataclass
class JobInput:
    """The argument of ``Job.compute``, shared by all jobs of one table.

    Attributes
    ----------
    table : CorpusTable
        The table, sampled to the executor's row limit.
    context : RunContext
        The components, the seed and the artifacts that the jobs may read.
    results : dict of str to Bundle
        The results of the table's completed jobs, by job name.
    """

    table: CorpusTable
    context: RunContext
    results: dict[str, Bundle] = field(default_factory=dict)

    @lazy_property
    def workspace(self) -> Workspace:
        """The workspace of the table in the ``thesis`` view."""
        features, total_rows = self.table.features, self.table.total_rows
        return build_extractor_sample(features, total_rows, (), self.context).workspace


@dataclass(frozen=True)
class Job:
    """A computation on one table.

    Parameters
    ----------
    name : str
        Identifies the result, and appears in failure reports.
    compute : callable
        Maps a ``JobInput`` to a ``Bundle``. It must be picklable by cloudpickle.
    cache_key : str or None
        Encodes everything that the result depends on, other than the table, the seed and ``name``.
        None disables caching.
    dependencies : tuple of str
        The names of the preceding jobs whose results ``compute`` reads.
    """

    name: str
    compute: Callable[[JobInput], Bundle]
    cache_key: str | None = ""
    dependencies: tuple[str, ...] = ()


class JobOutcome(NamedTuple):
    """A job's result, or None, and the message of its first plugin warning or of its error."""

    result: Bundle | None
    message: str = ""
