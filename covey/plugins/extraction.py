"""The inputs of meta-feature extractors, and the selectors that score algorithms from them."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field

from numpy.typing import ArrayLike

from covey.geometry import Workspace
from covey.geometry.arrays import FloatArray, IntArray
from covey.plugins.bundle import Arrays
from covey.plugins.search import Request
from covey.plugins.spaces import Params

MetaFeatureValues = Mapping[str, ArrayLike] | ArrayLike


@dataclass(frozen=True, eq=False)
class Sample:
    """The input of an extractor: a row sample, scaled to [0, 1] and without missing values.

    The order of the rows and columns depends only on their values.

    Attributes
    ----------
    workspace : Workspace
        The scaled points. ``workspace.features`` holds the same rows unscaled.
    total_rows : int
        The number of rows in the full table.
    algorithms : tuple of str
        The names of the algorithms to select from.
    target : ndarray of shape (n_rows,) or None
        The class of each row, if the extractor sets ``uses_target``.
    request : Request or None
        The search that needs the meta-features, if any. An extractor that runs algorithms passes
        it to ``boundary.run_algorithm``, which enforces its time limit.
    """

    workspace: Workspace
    total_rows: int
    algorithms: tuple[str, ...] = ()
    target: IntArray | None = None
    request: Request | None = None

    @property
    def X(self) -> FloatArray:
        """The scaled points, of shape (n_rows, n_columns)."""
        return self.workspace.X


@dataclass(frozen=True, eq=False)
class Example:
    """A labelled training table for an extractor.

    Attributes
    ----------
    description : mapping of str to ndarray
        The result of the extractor's ``describe``.
    ari : ndarray of shape (n_algorithms,)
        The best adjusted Rand index (ARI) of each algorithm on the table.
    truth : ndarray of shape (n_rows,)
        The true class of each sampled row, or -1 for an unlabelled row.
    family : str
        An identifier that tables from the same source share.
    """

    description: Arrays
    ari: FloatArray
    truth: IntArray
    family: str


@dataclass(frozen=True, eq=False)
class Known:
    """The training data of a selector: one row per table of the knowledge base.

    Attributes
    ----------
    meta_features : ndarray of shape (n_tables, n_meta_features)
        The meta-features of each table.
    ari : ndarray of shape (n_tables, n_algorithms)
        The best adjusted Rand index of each algorithm on each table.
    """

    meta_features: FloatArray
    ari: FloatArray

    @property
    def ranks(self) -> FloatArray:
        """The rank of each algorithm on each table, 1 for the highest ARI."""
        return compute_ranks(self.ari)

    @property
    def best(self) -> IntArray:
        """The index of each table's best algorithm; the lowest index in a tie."""
        return self.ari.argmax(axis=1)


@dataclass(frozen=True)
class Selector:
    """A model that scores clustering algorithms from the meta-features of a table.

    Parameters
    ----------
    name : str
        The unique name of the selector.
    score : callable
        ``score(known, queries, settings, seed)`` returns finite scores of shape
        (n_queries, n_algorithms); higher is better. Each row of ``queries`` holds the
        meta-features of one table.
    variants : mapping of str to dict, optional
        Named settings to compare. The first is the default.
    description : str, optional
        One line for ``covey plugins``.
    """

    name: str
    score: Callable[[Known, FloatArray, Params, int], ArrayLike]
    _: KW_ONLY
    variants: Mapping[str, Params] = field(default_factory=lambda: {"default": {}})
    description: str = ""


def compute_ranks(scores: FloatArray) -> FloatArray:
    """Rank ``scores`` along the last axis, 1 for the highest, averaging ties within 1e-9."""
    score, others = scores[..., :, None], scores[..., None, :]
    return ((others > score + 1e-9).sum(axis=-1) + (others >= score - 1e-9).sum(axis=-1) + 1) / 2


def compute_query_distances(known: Known, queries: FloatArray) -> FloatArray:
    """Compute Euclidean distances between meta-features, of shape (n_queries, n_tables)."""
    from scipy.spatial.distance import cdist

    return cdist(queries, known.meta_features)
