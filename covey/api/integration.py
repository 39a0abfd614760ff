"""Support for embedding a model in another framework: serialization, tables and search spaces."""

import io
import tempfile
from pathlib import Path

from covey.model import FittedModel, load_model, save_model
from covey.plugins import Choice, Float, Int, Progress, Space
from covey.plugins.spaces import SpaceUnion
from covey.tables import Features, make_unique_name, to_dataframe
from covey.tables.names import find_column_indices

__all__ = [
    "Choice", "Features", "FittedModel", "Float", "Int", "Progress", "Space", "SpaceUnion",
    "decode_model", "encode_model", "find_column_indices", "make_unique_name", "to_dataframe",
]  # fmt: skip


def encode_model(model: FittedModel) -> bytes:
    """Return the contents of the versioned model file of ``model``, without profiles."""
    with tempfile.TemporaryDirectory() as directory:
        save_model(model, (), path := Path(directory, "model.covey"))
        return path.read_bytes()


def decode_model(data: bytes) -> FittedModel:
    """Invert ``encode_model``, with the same version check and validation as for a file."""
    return load_model(io.BytesIO(data))[0]  # type: ignore[arg-type]
