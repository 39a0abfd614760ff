"""The container for everything that covey stores."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Bundle:
    """Learned state in a form that can be stored without pickle.

    Parameters
    ----------
    meta : mapping of str to object, optional
        JSON-serializable values.
    arrays : mapping of str to ndarray, optional
        Numeric or boolean arrays.
    """

    meta: Mapping[str, Any] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)
