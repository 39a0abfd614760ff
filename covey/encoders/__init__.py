"""Built-in encoders: conversions of columns that are not plain numbers or categories."""

from covey.plugins import Encoder, hookimpl


@hookimpl
def covey_encoders() -> list[Encoder]:
    """Return the built-in encoders, in the order in which they may claim columns."""
    from covey.encoders import (
        coordinates,
        cyclic,
        document,
        multi_label,
        one_hot,
        ordinal,
        survey_metadata,
        vector,
    )

    # Metadata is recognized by the scales beside it, and includes the respondent's coordinates.
    modules = vector, ordinal, survey_metadata, coordinates, cyclic, one_hot, multi_label, document
    return [module.ENCODER for module in modules]
