"""Conversion of a table to the points that ``covey score`` and ``covey.tune`` operate on."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from covey.errors import InputError
from covey.geometry.arrays import FloatArray
from covey.orchestrator.online.extraction import compute_canonical_order
from covey.plugins.boundary import fit_view, transform_view
from covey.registry import default_registry
from covey.tables import Features, infer_schema
from covey.tables.names import find_column_indices, format_names

# Fitting a view may take quadratic time in the number of rows.
_MAX_FIT_ROWS = 2000


def extract_labelled_points(
    frame: pd.DataFrame, labels: str, ignore: Sequence[str] = (), view: str | None = None
) -> tuple[FloatArray, pd.Series, list[str]]:
    """Split a table into points and cluster labels.

    Parameters
    ----------
    frame : DataFrame
        The table.
    labels : str
        The name of the column of cluster labels.
    ignore : sequence of str, optional
        The columns to exclude.
    view : str, optional
        The view that transforms the feature columns. By default, only the numeric columns are
        used, unscaled and with missing values replaced by the column mean.

    Returns
    -------
    points : ndarray of shape (n_rows, n_dimensions)
    labels : Series
    notes : list of str
        Messages for the user about excluded rows and columns, and about imputed values.
    """
    name = frame.columns[find_column_indices([labels], frame.columns.tolist())[0]]
    schema = infer_schema(frame, ignore=[name, *ignore])
    features, notes = schema.extract_features(frame), list(schema.notes)
    cluster_labels = _parse_cluster_labels(frame, name)
    if unlabelled_count := int(cluster_labels.isna().sum()):
        notes.append(f"Rows left out for having no label: {unlabelled_count:,}.")
    used = [column for column in schema.feature_columns if view or column.role == "number"]
    if unused := [c.name for c in schema if c not in used and c.name not in (name, *ignore)]:
        notes.append(f"Not used for the distances: {format_names(unused)}.")
    if view:
        return compute_view_points(features, view), cluster_labels, notes
    if not used:
        raise InputError("No column is numeric; add --view thesis to score the other columns.")
    points = features.values[:, [column.role == "number" for column in schema.feature_columns]]
    if (is_missing := np.isnan(points)).any():
        notes.append(f"Empty cells counted as their column's mean: {is_missing.sum():,}.")
        points = np.where(is_missing, np.nanmean(points, axis=0), points)
    return points, cluster_labels, notes


def compute_view_points(features: Features, name: str) -> FloatArray:
    """Fit the view ``name`` on at most 2,000 rows of ``features``, and transform all rows."""
    view = default_registry().views[name]
    rows, _ = compute_canonical_order(features, _MAX_FIT_ROWS)
    if (fitted_view := fit_view(view, features.take_rows(rows))) is None:
        raise InputError(f"The view {name!r} does not apply to this table; choose another.")
    return transform_view(view, fitted_view[1], features)


def _parse_cluster_labels(frame: pd.DataFrame, name: Hashable) -> pd.Series:
    column = frame[[name]]
    labels = infer_schema(column, roles={name: "category"}).parse(column)[name]
    if labels.nunique() < 2:
        raise InputError(f"The column '{name}' has under two labels; name the column of clusters.")
    return labels
