"""The part of a schema that an encoder has fitted: source columns, output columns and state."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from covey.tables.columns.column import Column, Role


@dataclass(frozen=True, eq=False)
class Block:
    """One variable that an encoder computes from one or more columns.

    Attributes
    ----------
    name : str
        The name of the variable in reports.
    encoder : str
        The registered name of the encoder, which is also the role of the source columns.
    sources : tuple of column names
        The source columns, in the order in which the encoder receives them.
    dimension_count, levels, is_constrained
        As in ``covey.plugins.Encoding``.
    meta, arrays
        The state of the encoder.
    component : Encoder, optional
        The encoder that was fitted. It is neither saved nor pickled: a restored model resolves
        ``encoder`` among the installed plugins when it predicts.
    """

    name: str
    encoder: str
    sources: tuple[Hashable, ...]
    dimension_count: int
    levels: tuple[str, ...] = ()
    is_constrained: bool = False
    meta: Mapping[str, Any] = field(default_factory=dict)
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    component: Any = None

    @cached_property
    def output_columns(self) -> tuple[Column, ...]:
        """One ``Column`` for each dimension: NAME if there is one, else NAME[0], NAME[1] ..."""
        role: Role = "category" if self.levels else "number"
        suffixes = [f"[{i}]" * (self.dimension_count > 1) for i in range(self.dimension_count)]
        return tuple(Column(self.name + s, role, "", role, levels=self.levels) for s in suffixes)

    def to_json(self) -> dict[str, Any]:
        """Serialize all attributes except ``arrays`` and ``component``."""
        return {
            "name": self.name,
            "encoder": self.encoder,
            "sources": [name if type(name) in (str, int) else str(name) for name in self.sources],
            "dimension_count": self.dimension_count,
            "levels": list(self.levels),
            "is_constrained": self.is_constrained,
            "meta": dict(self.meta),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Deserialize the result of ``to_json``."""
        sequences = {key: tuple(stored[key]) for key in ("sources", "levels")}
        return cls(**{**stored, **sequences})

    def __reduce__(self) -> tuple[object, ...]:
        return Block, tuple(getattr(self, f.name) for f in fields(self) if f.name != "component")
