"""Selection of input columns after AutoGluon's feature generators have dropped or expanded some."""

from collections.abc import Mapping, Sequence
from typing import Any

from autogluon.common.features.feature_metadata import FeatureMetadata

from covey._utils.validation import as_list

# Counts of words and characters would outnumber the table's own columns, and stacked predictions
# would let the labels influence the clusters.
_GENERATED_TYPES = ["text_ngram", "text_special", "text_as_category", "stack"]
_COLUMN_OPTIONS = ("roles", "column_weights", "ignore", "describe")


def find_date_columns(metadata: FeatureMetadata) -> list[str]:
    """Return the columns that hold a date as nanoseconds, without its parts such as "NAME.year"."""
    names = metadata.get_features(required_special_types=["datetime_as_int"])
    return [name for name in names if str(name).rpartition(".")[0] not in names]


def find_generated_columns(metadata: FeatureMetadata) -> list[str]:
    """Return the columns that AutoGluon derived from text, dates or labels, unless all are."""
    date_columns = find_date_columns(metadata)
    names = [
        name
        for name in metadata.get_features()
        if name not in date_columns
        and {*_GENERATED_TYPES, "datetime_as_int"} & {*metadata.get_feature_types_special(name)}
    ]
    return names if len(names) < len(metadata.get_features()) else []


def restrict_column_options(options: Mapping[str, Any], columns: Sequence[Any]) -> dict[str, Any]:
    """Remove the names that are not in ``columns`` from the options that name columns."""
    restricted = {**options}
    for option in _COLUMN_OPTIONS:
        if isinstance(value := options.get(option), Mapping):
            restricted[option] = {name: item for name, item in value.items() if name in columns}
        elif value is not None:
            restricted[option] = [name for name in as_list(value) if name in columns]
    return restricted
