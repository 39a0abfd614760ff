"""The readable approximation of a model: the leaves of one decision tree."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Condition:
    """A test of one column: membership in ``levels`` if given, else ``low <= value < high``.

    Attributes
    ----------
    column : str
    low, high : float or None
        The bounds of a number, or of a date in days since 1970. None is unbounded.
    levels : tuple of str
    matches_missing : bool
        Whether a missing value passes. With ``levels``, the test is negated: every value passes
        that is not among them.
    block : str or None
        The block from which an encoder derives ``column``, if that is not a column of the table.
    cycle : tuple of float
        For a cyclic quantity, the start and the length of the interval into which it is wrapped.
    """

    column: str
    low: float | None = None
    high: float | None = None
    levels: tuple[str, ...] = ()
    matches_missing: bool = False
    block: str | None = None
    cycle: tuple[float, ...] = ()


@dataclass(frozen=True)
class RuleSet:
    """Conjunctions of conditions, of which every possible row satisfies exactly one.

    Attributes
    ----------
    rules : tuple
        Pairs of a cluster ID and its conditions.
    agreement : float
        The fraction of the fitted rows to which the rules give the model's cluster.
    is_lower_bound : bool
        Whether clusters were merged after ``agreement`` was measured, which cannot lower it.
    """

    rules: tuple[tuple[int, tuple[Condition, ...]], ...]
    agreement: float
    is_lower_bound: bool = False

    def to_json(self) -> dict[str, Any]:
        """Return a JSON-serializable dict, whose keys are the attribute names."""
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Deserialize the result of ``to_json``."""

        def parse_condition(item: dict[str, Any]) -> Condition:
            fields: dict[str, Any] = {key: tuple(item[key]) for key in ("levels", "cycle")}
            return Condition(**item | fields)

        rules = tuple(
            (int(cluster_id), tuple(map(parse_condition, items)))
            for cluster_id, items in stored["rules"]
        )
        return cls(rules, float(stored["agreement"]), bool(stored["is_lower_bound"]))
