"""The stored rule that turns a log into one row per entity."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import pandas as pd

from covey.tables.aggregation.statistics import FREQUENCY, RECENCY, TENURE
from covey.tables.schema import Schema


@dataclass(frozen=True, kw_only=True)
class AggregationRule:
    """How the columns of a log are aggregated. It holds no key of an entity.

    Attributes
    ----------
    key : column name
        The column that identifies the entity.
    schema : Schema
        The formats of ``time``, and of the number and category columns that vary within an entity.
        Numbers are averaged, and each level of a category has a share.
    time : column name or None
        The time of each event, from which recency and tenure are computed.
    order_key : column name or None
        The column whose distinct values are counted as the frequency, instead of the rows.
    totals : tuple of column names
        The numbers that are also summed.
    factors : tuple of column names
        A quantity and a unit price, whose product is summed and averaged too; or empty.
    attributes : tuple of column names
        The columns that describe the entity. Each keeps its latest value, unparsed.
    start_time, end_time : float or None
        The period of the fitted log. Dates are days since 1970.
    """

    key: Hashable
    schema: Schema
    time: Hashable | None = None
    order_key: Hashable | None = None
    totals: tuple[Hashable, ...] = ()
    factors: tuple[Hashable, ...] = ()
    attributes: tuple[Hashable, ...] = ()
    start_time: float | None = None
    end_time: float | None = None

    @property
    def product_name(self) -> str:
        """The name of the product of ``factors``."""
        return " × ".join(map(str, self.factors))

    @property
    def has_dates(self) -> bool:
        """Whether ``time`` holds dates, as opposed to numbers."""
        return self.time is not None and self.schema[self.time].kind == "date"

    def get_output_names(self) -> dict[str, tuple[Hashable, str]]:
        """Map each statistic in the output to its source column and its name in the output."""
        names: dict[str, tuple[Hashable, str]] = {FREQUENCY: (self.order_key, FREQUENCY)}
        if self.time is not None:
            unit = " (days)" if self.has_dates else f" ({self.time})"
            recency, tenure = ({name: (self.time, name + unit)} for name in (RECENCY, TENURE))
            names = recency | names | tenure
        statistics = [(self.product_name, "(total)"), (self.product_name, "(mean)")]
        pairs: list[tuple[Hashable, str]] = [(a, f"{a} {b}") for a, b in statistics if self.factors]
        for column in self.schema:
            name = column.name
            if column.kind == "category":
                pairs += [(name, f"{name}: {x} (share)") for x in get_share_levels(column.levels)]
            elif name != self.time:
                pairs += [(name, f"{name} (total)")] if name in self.totals else []
                pairs.append((name, f"{name} (mean)"))
        return names | {name: (source, name) for source, name in pairs}

    def select_reference_time(self, log_end_time: float) -> float:
        """Return the time from which recency is measured in a log that ends at ``log_end_time``.

        It is the end of the fitted log, so that an entity's row does not depend on which others are
        present, unless the log ends after that, or before the fitted log starts.
        """
        if self.start_time is None or self.end_time is None:
            return log_end_time
        is_new_period = log_end_time > self.end_time or log_end_time < self.start_time
        return log_end_time if is_new_period else self.end_time

    def format_time(self, time: float) -> str:
        """Format ``time`` as a date, or as a value of the numeric time column."""
        if self.has_dates:
            return str(pd.Timestamp(round(time * 86_400), unit="s").date())
        return f"{self.time} {time:.12g}"

    def to_json(self) -> dict[str, Any]:
        """Return a JSON-serializable dict, whose keys are the attribute names."""
        stored = {field.name: getattr(self, field.name) for field in fields(self)}
        return stored | {"schema": self.schema.to_json()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Deserialize the result of ``to_json``."""
        values: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()
        }
        values["schema"] = Schema.from_json(stored["schema"])
        return cls(**values)


def get_share_levels(levels: tuple[str, ...]) -> tuple[str, ...]:
    """Return the ``levels`` that get a column. Of two, the first follows from the second."""
    return levels[1:] if len(levels) == 2 else levels
