"""Formatting of values in their original units, and of percentages."""

import math
from typing import NamedTuple

import numpy as np

EPOCH, _MINUTES_PER_DAY = np.datetime64("1970-01-01", "m"), 1440
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class ValueFormat(NamedTuple):
    """The display format of a column. ``ReportColumn`` documents the attributes."""

    kind: str
    levels: tuple[str, ...]
    unit: str
    resolution: float

    def format_value(self, value: float, exact: bool = False) -> str:
        """Format ``value`` for display, rounded to ``resolution`` unless ``exact`` is True."""
        if math.isnan(value):
            return "missing"
        if self.kind == "category":
            return self.levels[int(value)]
        if self.kind == "date":
            return self._format_date(value, exact)
        sign, digits = "−" if value < 0 else "", self._format_magnitude(abs(value), exact)
        if self.unit[-1:] in tuple("$€£¥₹"):
            return f"{sign}{self.unit}{digits}"
        return f"{sign}{digits}{'' if self.unit in ('', '%') else ' '}{self.unit}"

    def _format_date(self, days: float, exact: bool) -> str:
        offset = np.timedelta64(round(days * _MINUTES_PER_DAY), "m")
        timestamp = str(EPOCH + offset).replace("T", " ")
        if exact or self.resolution < 0.1:
            return timestamp.removesuffix(" 00:00")
        year, month, day = timestamp[:-6].rsplit("-", 2)
        return f"{int(day)} " * (self.resolution < 10) + f"{_MONTHS[int(month) - 1]} {year}"

    def _format_magnitude(self, value: float, exact: bool) -> str:
        if value and not 1e-5 <= value < 1e15:
            return f"{value:.12g}" if exact else f"{value:.3g}"
        # Use three significant digits, or more if the column varies only in later digits.
        step = min(self.resolution, value / 100) if value else 1
        decimal_places = 12 - len(str(int(value))) if exact else -math.floor(math.log10(step))
        digits = f"{value:,.{min(max(decimal_places, 0), 12)}f}"
        digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
        # Omit the thousands separator from values that are probably years.
        return digits.replace(",", "") if 1900 <= value < 2100 and self.resolution < 3 else digits


def format_percent(fraction: float) -> str:
    """Format ``fraction`` as a percentage that is "0%" or "100%" only if it is exactly 0 or 1."""
    if 0 < fraction < 0.001:
        return "<0.1%"
    if 0.999 < fraction < 1:
        return ">99.9%"
    return f"{fraction:.1%}" if 0 < min(fraction, 1 - fraction) < 0.0095 else f"{fraction:.0%}"
