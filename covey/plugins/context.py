"""The context, and the two kinds of component that receive it.

A ``Context`` gives access to every component, including extractors and strategies, whose functions
take a ``Context``. These contracts refer to each other, so they are defined in one module.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Protocol

from covey.geometry import Partition
from covey.geometry.arrays import FloatArray
from covey.plugins.bundle import Arrays, Bundle
from covey.plugins.catalogue import Catalogue
from covey.plugins.components import CVI, Algorithm, View
from covey.plugins.encoding import Encoder
from covey.plugins.extraction import Example, MetaFeatureValues, Sample, Selector
from covey.plugins.labelling import TaskLabeller
from covey.plugins.optimization import Optimizer
from covey.plugins.search import Outcome, Request
from covey.plugins.spaces import Params, Space
from covey.tables.features import Features


class Context(Protocol):
    """A component's access to other components, to the knowledge base and to the ranker.

    Attributes
    ----------
    components : Components
        The registered components, as in ``context.components.algorithms["kmeans"]``.
    seed : int
        The random seed of the run.
    """

    @property
    def components(self) -> "Components": ...
    @property
    def seed(self) -> int: ...

    def stored(self, part: str) -> Bundle | None:
        """Load an artifact from the knowledge base.

        Parameters
        ----------
        part : str
            The name of the artifact, such as "ranker".

        Returns
        -------
        Bundle or None
            None if the knowledge base has no such artifact.
        """

    def rank(self, partitions: Sequence[Partition]) -> FloatArray:
        """Score partitions relative to each other with the ranker.

        Parameters
        ----------
        partitions : sequence of Partition
            Partitions of the same rows, in any views.

        Returns
        -------
        ndarray of shape (n_partitions,)
            Scores from 0 to 1; higher is better.
        """


@dataclass(frozen=True)
class MetaExtractor:
    """An extractor of meta-features: a fixed number of values that describe a table.

    Parameters
    ----------
    name : str
        The unique name of the extractor.
    describe : callable
        ``describe(sample, context)`` returns the meta-features, as a mapping or a sequence. In a
        trainable extractor it returns the description: named arrays for ``fit`` and ``embed``.
    fit : callable, optional
        ``fit(examples, settings, context)`` returns the trained weights as a ``Bundle``.
    embed : callable, optional
        ``embed(description, weights)`` returns the meta-features. Required with ``fit``.
    variants : mapping of str to dict, optional
        Named settings to compare. The first is the default.
    space : mapping of str to Int, Float or Choice, optional
        The settings that can be tuned.
    uses_target : bool, default False
        Whether ``describe`` reads ``sample.target``. If so, a table without a target is rejected.
    description : str, optional
        One line for ``covey plugins``.
    """

    name: str
    describe: Callable[[Sample, Context], MetaFeatureValues]
    _: KW_ONLY
    fit: Callable[[Sequence[Example], Params, Context], Bundle] | None = None
    embed: Callable[[Arrays, Bundle], MetaFeatureValues] | None = None
    variants: Mapping[str, Params] = field(default_factory=lambda: {"default": {}})
    space: Space = field(default_factory=dict)
    uses_target: bool = False
    description: str = ""

    def __post_init__(self) -> None:
        if (self.fit is None) != (self.embed is None) or not self.variants:
            raise ValueError(f"Extractor {self.name!r} needs variants, and fit and embed together.")


@dataclass(frozen=True)
class Strategy:
    """A procedure that generates and ranks candidate partitions for a sample of a table.

    Parameters
    ----------
    name : str
        The unique name of the strategy.
    search : callable
        ``search(features, request, context)`` returns an ``Outcome``; ``features`` has at most a
        few thousand rows. Every candidate must label all of those rows in a registered view, with
        a number of clusters in ``request.k`` if that is set.
    unused_options : tuple of str, optional
        The fields of ``Request`` that ``search`` does not read. Setting one is an error.
    description : str, optional
        One line for ``covey plugins``.
    """

    name: str
    search: Callable[[Features, Request, Context], Outcome]
    _: KW_ONLY
    unused_options: tuple[str, ...] = ()
    description: str = ""


class Components(Protocol):
    """The registered components: one ``Catalogue`` for each kind."""

    @property
    def algorithms(self) -> Catalogue[Algorithm]: ...
    @property
    def cvis(self) -> Catalogue[CVI]: ...
    @property
    def meta_extractors(self) -> Catalogue[MetaExtractor]: ...
    @property
    def optimizers(self) -> Catalogue[Optimizer]: ...
    @property
    def selectors(self) -> Catalogue[Selector]: ...
    @property
    def encoders(self) -> Catalogue[Encoder]: ...
    @property
    def views(self) -> Catalogue[View]: ...
    @property
    def strategies(self) -> Catalogue[Strategy]: ...
    @property
    def task_labellers(self) -> Catalogue[TaskLabeller]: ...
