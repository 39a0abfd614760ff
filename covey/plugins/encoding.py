"""The contract of column encoders, which convert all but plain numbers and categories."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, NamedTuple

import pandas as pd
from numpy.typing import ArrayLike

from covey.geometry.arrays import FloatArray, IntArray
from covey.plugins.bundle import Bundle
from covey.tables.columns.column import Column
from covey.tables.schema import Schema

DescriptorKind = Literal["number", "category", "ordinal", "cyclic", "indicator"]


class Claim(NamedTuple):
    """The columns that an encoder converts to one variable.

    Attributes
    ----------
    name : str
        The name of the variable in reports.
    columns : tuple of column names
        The source columns, in the order in which ``fit`` and ``transform`` receive them.
    argument : str
        The text after the colon of a role such as "cyclic:24", or any hint from ``detect``.
    is_requested : bool
        Whether the user gave the role. covey sets it.
    """

    name: str
    columns: tuple[Hashable, ...]
    argument: str = ""
    is_requested: bool = False


@dataclass(frozen=True)
class Encoding:
    """The result of fitting an encoder to one claim.

    Parameters
    ----------
    dimension_count : int
        The number of columns that ``transform`` returns. 0 excludes the source columns.
    reason : str
        What the source columns hold, as shown in the report.
    state : Bundle, optional
        All that ``transform`` and ``describe`` need. A saved model stores it, so it must hold no
        word or value that fewer than 5 rows have.
    levels : tuple of str, optional
        If given, the single output column holds indices into these category levels.
    is_constrained : bool, default False
        Whether the output columns are functions of each other, as a sine and a cosine are, so
        that their association is no evidence of clusters.
    notes : tuple of str, optional
        One sentence for each assumption that the user should check.
    """

    dimension_count: int
    reason: str
    state: Bundle = field(default_factory=Bundle)
    _: KW_ONLY
    levels: tuple[str, ...] = ()
    is_constrained: bool = False
    notes: tuple[str, ...] = ()


class EncodedRows(NamedTuple):
    """The fitted rows that a report describes.

    Attributes
    ----------
    name : str
        The name of the claim.
    values : ndarray of shape (n_rows, dimension_count)
        The result of ``transform``.
    frame : pandas.DataFrame
        The source columns, except those that were parsed as numbers.
    labels : ndarray of shape (n_rows,)
        The cluster index of each row.
    """

    name: str
    values: FloatArray
    frame: pd.DataFrame
    labels: IntArray


class Descriptor(NamedTuple):
    """One quantity in the original terms, from which profiles, rules and names are computed.

    Attributes
    ----------
    name : str
        The name of the quantity.
    values : ndarray of shape (n_rows,)
        The value in each row, with NaN where missing.
    kind : {"number", "category", "ordinal", "cyclic", "indicator"}
        A category holds indices into ``levels``, and an ordinal those plus ``bounds[0]``. An
        indicator holds 1 where the row includes ``levels[0]``, an option or a term, and else 0.
    levels : tuple of str
        The text of each index. Optional for a cyclic quantity, such as a weekday.
    unit : str
        The unit of a number. A cyclic quantity with the unit "hh:mm" is a time of day in hours.
    bounds : tuple of two floats
        The interval at whose ends a cyclic quantity wraps.
    axis : {"", "east", "north"}
        The direction of the quantity, in degrees, on the page's map.
    """

    name: str
    values: FloatArray
    kind: DescriptorKind = "number"
    levels: tuple[str, ...] = ()
    unit: str = ""
    bounds: tuple[float, float] = (0.0, 360.0)
    axis: str = ""


@dataclass(frozen=True)
class Encoder:
    """A conversion of one column, or a set of columns, to a block that counts as one variable.

    Views scale the columns of a block together, so that its distances are preserved.

    Parameters
    ----------
    name : str
        The unique name of the encoder, and the role with which a user requests it.
    fit : callable
        ``fit(frame, claim)`` returns an ``Encoding`` for the claimed columns in ``frame``, or None
        if the encoder does not apply to them.
    transform : callable
        ``transform(state, frame)`` returns numbers of shape (n_rows, dimension_count), with NaN
        where missing. Each row must depend only on ``state`` and on its own source row.
    detect : callable, optional
        ``detect(frame, columns, schema)`` yields a ``Claim`` for each variable that it recognizes
        among ``columns``: the ``Column`` objects that neither the user nor an earlier encoder has
        assigned. ``frame`` is the whole unparsed table, and ``schema`` has all roles so far.
    group : callable, optional
        ``group(frame, names)`` yields the claims for the columns to which the user gave the role.
        By default each column is one claim.
    describe : callable, optional
        ``describe(state, rows)`` yields ``Descriptor`` objects for the ``EncodedRows``. By default
        the report profiles the output columns.
    parses_numbers : bool, default False
        Whether ``fit`` and ``transform`` receive number columns as floats, parsed in the formats
        of the table. All other columns are passed unchanged.
    description : str, optional
        One line for ``covey plugins``.
    """

    name: str
    fit: Callable[[pd.DataFrame, Claim], Encoding | None]
    transform: Callable[[Bundle, pd.DataFrame], ArrayLike]
    _: KW_ONLY
    detect: Callable[[pd.DataFrame, Sequence[Column], Schema], Iterable[Claim]] | None = None
    group: Callable[[pd.DataFrame, Sequence[Hashable]], Iterable[Claim]] | None = None
    describe: Callable[[Bundle, EncodedRows], Iterable[Descriptor]] | None = None
    parses_numbers: bool = False
    description: str = ""
