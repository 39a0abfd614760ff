"""A view together with its fitted state."""

from dataclasses import dataclass, field, replace

import numpy as np

from covey.errors import InputError
from covey.geometry.arrays import FloatArray, IntArray
from covey.plugins import Arrays, Features, View
from covey.plugins.boundary import transform_view
from covey.registry import default_registry


@dataclass(frozen=True, eq=False)
class FittedView:
    """The transformation from features to the coordinates of the prototypes.

    Attributes
    ----------
    name : str
        The registered name of the view.
    state : mapping of str to array
        The result of the view's ``fit``.
    component : View, optional
        The view that was fitted. It is neither saved nor pickled: a restored model resolves
        ``name`` among the installed plugins when it predicts.
    masked_levels : array of shape (n, 2)
        The (column, code) pairs of category levels that are treated as missing. A saved model
        omits the names of rare levels, so they must not affect a label.
    """

    name: str
    state: Arrays
    component: View | None = None
    masked_levels: IntArray = field(default_factory=lambda: np.empty((0, 2), dtype=np.int64))

    def transform_features(self, features: Features) -> FloatArray:
        """Return one finite point per row, or raise ``PluginError``."""
        view = self.component or default_registry().views.get(self.name)
        if view is None:
            raise InputError(f"The model needs the view {self.name!r}; install its plugin.")
        return transform_view(view, self.state, self.mask_levels(features))

    def mask_levels(self, features: Features) -> Features:
        """Replace ``masked_levels`` by missing values."""
        if not len(self.masked_levels):
            return features
        values, (columns, codes) = features.values.copy(), self.masked_levels.T
        for column in np.unique(columns):
            values[np.isin(values[:, column], codes[columns == column]), column] = np.nan
        return replace(features, values=values)

    def __reduce__(self) -> tuple[object, ...]:
        return FittedView, (self.name, self.state, None, self.masked_levels)
