"""The combination of several algorithms' search spaces into one conditional space."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from covey.plugins import Choice, Float, Params, Space
from covey.plugins.spaces import Dimension

_ALGORITHM, _N_CLUSTERS = "algorithm", "n_clusters"


class JointSpace:
    """A single search space that covers one or more algorithms.

    With several algorithms, the parameter "algorithm" selects one, and each of its parameters is
    named "ALGORITHM.PARAMETER". Algorithms with the same unconditional range of ``n_clusters``
    share that parameter, so that the optimizer transfers what it learns about it.

    Parameters
    ----------
    spaces : mapping of str to search space
        The space of each algorithm.

    Attributes
    ----------
    space : mapping of str to Int, Float or Choice
        The joint space. With one algorithm, it is that algorithm's space.
    """

    def __init__(self, spaces: Mapping[str, Space]) -> None:
        self.spaces = spaces
        dimensions = {name: space.get(_N_CLUSTERS) for name, space in spaces.items()}
        shareable = {name: d for name, d in dimensions.items() if d and not d.when}
        shared = next(iter(shareable.values()), None)
        self._sharing_algorithms = [name for name in shareable if shareable[name] == shared]
        joint: dict[str, Dimension] = {_ALGORITHM: Choice(list(spaces))}
        if shared:
            joint[_N_CLUSTERS] = replace(shared, when={_ALGORITHM: self._sharing_algorithms})
        for algorithm, space in spaces.items():
            for name, dimension in space.items():
                when = self.encode_params(algorithm, {**dimension.when}) | {_ALGORITHM: [algorithm]}
                joint.setdefault(self._qualify_name(algorithm, name), replace(dimension, when=when))
        self.space: Space = joint if len(spaces) > 1 else next(iter(spaces.values()))

    def encode_params(self, algorithm: str, params: Params) -> Params:
        """Convert a configuration of ``algorithm`` to a configuration of the joint space."""
        qualified = {self._qualify_name(algorithm, name): value for name, value in params.items()}
        return qualified if len(self.spaces) == 1 else {_ALGORITHM: algorithm} | qualified

    def decode_params(self, params: Params) -> tuple[str, Params]:
        """Convert a configuration of the joint space to an algorithm name and its configuration."""
        algorithm = next(iter(self.spaces)) if len(self.spaces) == 1 else params[_ALGORITHM]
        keys = {name: self._qualify_name(algorithm, name) for name in self.spaces[algorithm]}
        return algorithm, {name: params[key] for name, key in keys.items() if key in params}

    def clip_params(self, params: Params) -> Params:
        """Return the configuration of the joint space that is nearest to ``params``."""
        clipped: Params = {}
        for name, dimension in self.space.items():
            if dimension.applies(clipped):
                clipped[name] = _clip_value(dimension, params.get(name))
        return clipped

    def _qualify_name(self, algorithm: str, name: str) -> str:
        is_shared = name == _N_CLUSTERS and algorithm in self._sharing_algorithms
        return name if is_shared or len(self.spaces) == 1 else f"{algorithm}.{name}"


def _clip_value(dimension: Dimension, value: Any) -> Any:
    """Return the nearest valid value. The default is the first choice or the middle grid value."""
    values = dimension.values
    if isinstance(dimension, Choice):
        return next((choice for choice in values if choice == value), values[0])
    if value is None:
        return values[len(values) // 2]
    value = min(max(value, dimension.low), dimension.high)
    if isinstance(dimension, Float):
        return float(value)
    return values[min(round((value - dimension.low) / dimension.step), len(values) - 1)]
