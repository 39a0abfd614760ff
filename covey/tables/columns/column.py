"""The role and parsing conventions of one column, and their serialization."""

from collections.abc import Hashable
from dataclasses import dataclass, fields
from typing import Any, Literal, Self, get_args

from covey.tables.columns.value_options import check_formats

Role = Literal["number", "category", "date", "identifier", "text", "constant", "ignored"]
ROLES: tuple[Role, ...] = get_args(Role)
FEATURE_ROLES: tuple[Role, ...] = ("number", "category", "date")


@dataclass(frozen=True)
class Column:
    """The role of a column, and the conventions with which new rows are parsed.

    Attributes
    ----------
    name : hashable
        The column name.
    role : str
        How the column is used: one of ``ROLES``, or the name of an encoder.
    reason : str
        Why the column has this role, as shown in the report.
    kind : str
        The type of the values. Equal to ``role`` unless the column is ignored or constant.
    decimal_mark : {".", ","}
        The decimal mark with which an ambiguous number, such as "1,250", is read.
    unit : str
        The unit or currency symbol of a number column.
    has_multipliers : bool
        Whether the suffixes "k", "M" and "B" multiply a number.
    has_fractions : bool
        Whether a percentage without "%" is a fraction, as a spreadsheet stores it.
    value_range : tuple of float
        The minimum and maximum of the fitted numbers, to two significant digits.
    sentinels : tuple of float
        Numbers that encode a missing value.
    date_order : {"dmy", "mdy", "ymd"}
        The order of day, month and year with which an ambiguous date is read.
    has_mixed_formats : bool
        Whether some fitted value contradicts ``decimal_mark`` or ``date_order``.
    levels : tuple of str
        The most frequent variant of each level of a category column, in code order.
    is_encoded : bool
        Whether the column is a source of a ``Block``. Its ``kind`` is then "number" or "text".
    """

    name: Hashable
    role: str
    reason: str
    kind: Role
    decimal_mark: str = "."
    unit: str = ""
    has_multipliers: bool = False
    has_fractions: bool = False
    value_range: tuple[float, ...] = ()
    sentinels: tuple[float, ...] = ()
    date_order: str = "dmy"
    has_mixed_formats: bool = False
    levels: tuple[str, ...] = ()
    is_encoded: bool = False

    @property
    def is_feature(self) -> bool:
        """Whether the column is used for clustering."""
        return self.role in FEATURE_ROLES or self.is_encoded

    def to_json(self) -> dict[str, Any]:
        """Serialize the column. The attribute names are the keys of format version 2.

        Default values are omitted. A column that is not a feature is stored as text without
        conventions, so that none of its values reaches a saved model.
        """
        name = self.name if type(self.name) in (str, int) else str(self.name)
        stored: dict[str, Any] = {"name": name, "role": self.role, "reason": self.reason}
        stored["kind"] = self.kind if self.is_feature else "text"
        for field in fields(self):
            value = getattr(self, field.name)
            if self.is_feature and field.name not in stored and value != field.default:
                stored[field.name] = list(value) if isinstance(value, tuple) else value
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Deserialize the result of ``to_json``.

        Raises
        ------
        TypeError
            If a required key is missing or a key is unknown.
        ValueError
            If ``role``, ``kind``, ``decimal_mark`` or ``date_order`` is invalid.
        """
        attributes: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()
        }
        column = cls(**attributes)
        if not (column.role in ROLES or column.is_encoded) or column.kind not in ROLES:
            raise ValueError(f"role={column.role!r} and kind={column.kind!r} must be in {ROLES}.")
        check_formats(column.decimal_mark, column.date_order)
        return column


def migrate_version_1_column(stored: dict[str, Any]) -> dict[str, Any]:
    """Convert a column that is ``stored`` in format version 1 to the keys of version 2."""
    new_keys = {"decimal": "decimal_mark", "span": "value_range"}
    migrated = {new_keys.get(key, key): value for key, value in stored.items()}
    if not migrated.pop("day_first", True):
        migrated["date_order"] = "mdy"
    return migrated
