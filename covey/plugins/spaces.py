"""Declarative hyperparameter search spaces."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Params = dict[str, Any]


@dataclass(frozen=True)
class _BaseDimension:
    when: Mapping[str, Collection[Any]] = field(default_factory=dict, kw_only=True)

    def applies(self, params: Params) -> bool:
        """Check whether this parameter is active in a configuration.

        Parameters
        ----------
        params : dict
            The values of the preceding parameters of the space.

        Returns
        -------
        bool
            True if every parameter named in ``when`` has one of the values listed there.
        """
        return all(name in params and params[name] in values for name, values in self.when.items())


@dataclass(frozen=True)
class Int(_BaseDimension):
    """An integer parameter.

    Parameters
    ----------
    low, high : int
        The inclusive bounds.
    step : int, default 1
        The spacing between values.
    when : mapping of str to collection, optional
        The values that preceding parameters must have for this parameter to be active.
    """

    low: int
    high: int
    step: int = 1

    def __post_init__(self) -> None:
        if self.low > self.high or self.step < 1:
            raise ValueError(f"{self} is empty; it requires low <= high and step >= 1.")

    @property
    def values(self) -> Sequence[int]:
        """All values, in ascending order."""
        return range(self.low, self.high + 1, self.step)


@dataclass(frozen=True)
class Float(_BaseDimension):
    """A real-valued parameter.

    Parameters
    ----------
    low, high : float
        The inclusive bounds.
    log : bool, default False
        Whether to search on a logarithmic scale.
    steps : int, default 10
        The number of values in a grid.
    when : mapping of str to collection, optional
        The values that preceding parameters must have for this parameter to be active.
    """

    low: float
    high: float
    log: bool = False
    steps: int = 10

    def __post_init__(self) -> None:
        if self.low > self.high or self.steps < 1 or (self.log and self.low <= 0):
            raise ValueError(f"{self} is empty; use low <= high, steps >= 1 and, if log, low > 0.")

    @property
    def values(self) -> Sequence[float]:
        """The grid values in ascending order, rounded to six significant digits."""
        values = (np.geomspace if self.log else np.linspace)(self.low, self.high, self.steps)
        return [min(max(float(f"{value:.6g}"), self.low), self.high) for value in values]


@dataclass(frozen=True)
class Choice(_BaseDimension):
    """A categorical parameter.

    Parameters
    ----------
    values : sequence
        The choices: strings, numbers, booleans or None.
    when : mapping of str to collection, optional
        The values that preceding parameters must have for this parameter to be active.
    """

    values: Sequence[Any]

    def __post_init__(self) -> None:
        if not len(self.values):
            raise ValueError(f"{self} is empty; values requires at least one item.")


Dimension = Int | Float | Choice
Space = Mapping[str, Dimension]


class SpaceUnion(dict[str, Dimension]):
    """The configurations of any of several spaces. As a mapping, it is the first of ``members``."""

    def __init__(self, members: Sequence[Space]) -> None:
        super().__init__(members[0])
        self.members = list(members)


def list_member_spaces(space: Space) -> list[Space]:
    """Return the members of a ``SpaceUnion``, or else ``[space]``."""
    return space.members if isinstance(space, SpaceUnion) else [space]


def grid(space: Space, limit: int | None = None) -> list[Params]:
    """Enumerate the configurations of a search space.

    Parameters
    ----------
    space : mapping of str to Int, Float or Choice
        The search space.
    limit : int, optional
        The maximum number of configurations. A larger grid is reduced to a deterministic
        stratified sample.

    Returns
    -------
    list of dict
        The configurations, with the last parameter varying fastest and inactive ones omitted.
    """
    if isinstance(space, SpaceUnion):
        member_limit = limit and -(-limit // len(space.members))
        return [params for member in space.members for params in grid(member, member_limit)]
    configurations: Sequence[Params] = [{}]
    for name, dimension in space.items():
        extensions = [{name: value} for value in _sample_stratified(dimension.values, limit)]
        extended = [
            params | extension
            for params in configurations
            for extension in (extensions if dimension.applies(params) else [{}])
        ]
        # Sampling after each parameter avoids materializing a very large grid.
        configurations = _sample_stratified(extended, limit)
    return list(configurations)


def restrict_cluster_counts(space: Space, counts: range | None) -> Space:
    """Return ``space`` with the range of ``n_clusters``, if present, replaced by ``counts``."""
    if isinstance(space, SpaceUnion):
        return SpaceUnion([restrict_cluster_counts(member, counts) for member in space.members])
    if counts is None or "n_clusters" not in space:
        return space
    return {**space, "n_clusters": Int(counts[0], counts[-1], when=space["n_clusters"].when)}


def _sample_stratified(items: Sequence[Any], limit: int | None) -> Sequence[Any]:
    """Select one item from each of ``limit`` equal intervals of ``items``."""
    if limit is None or len(items) <= limit:
        return items
    # Random offsets, because a constant stride could alias with the last parameter's period.
    offsets = np.random.default_rng(0).random(limit)
    edges = np.arange(limit + 1) * len(items) // limit
    return [items[int(index)] for index in edges[:-1] + offsets * np.diff(edges)]
