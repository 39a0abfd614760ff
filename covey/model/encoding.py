"""Application of the encoders that a schema names."""

import numpy as np
import pandas as pd

from covey.errors import InputError
from covey.plugins import Bundle, Encoder
from covey.plugins.boundary import transform_encoder
from covey.registry import default_registry
from covey.tables.blocks import Block


def get_encoder(block: Block) -> Encoder:
    """Return the encoder of ``block``, or raise ``InputError`` if it is not installed."""
    encoder: Encoder | None = block.component or default_registry().encoders.get(block.encoder)
    if encoder is None:
        raise InputError(f"The model needs the encoder {block.encoder!r}; install its plugin.")
    return encoder


def encode_block(block: Block, sources: pd.DataFrame) -> np.ndarray:
    """Return the output columns of ``block`` for the rows of ``sources``."""
    state, shape = Bundle(block.meta, block.arrays), (block.dimension_count, len(block.levels))
    return transform_encoder(get_encoder(block), state, sources, *shape)
