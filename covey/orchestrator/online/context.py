"""The implementation of ``Context`` that the on-line and off-line phases pass to components."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from covey.geometry.arrays import FloatArray
from covey.knowledge.store import KnowledgeBase, open_knowledge_base
from covey.plugins import Bundle, Partition
from covey.ranking.ranker import score_partitions
from covey.registry import Registry, default_registry


@dataclass(frozen=True)
class RunContext:
    """The components, the knowledge base and the seed of a run.

    Parameters
    ----------
    components : Registry, optional
        The registered components. The default is ``default_registry()``.
    knowledge : KnowledgeBase or mapping of str to Bundle, optional
        A knowledge base, or artifacts by name as in a cross-validation fold. The default is the
        embedded knowledge base.
    seed : int, default 0
        The random seed.
    """

    components: Registry = field(default_factory=default_registry)
    knowledge: KnowledgeBase | Mapping[str, Bundle] = field(default_factory=open_knowledge_base)
    seed: int = 0

    def stored(self, part: str) -> Bundle | None:
        """Load the artifact named ``part``, or return None if it does not exist."""
        return self.knowledge.get(part)

    def rank(self, partitions: Sequence[Partition]) -> FloatArray:
        """Score ``partitions`` relative to each other with the ranker; higher is better."""
        return score_partitions(partitions, self)
