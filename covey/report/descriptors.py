"""Descriptions of encoded blocks in their original terms."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from covey.geometry.arrays import FloatArray, IntArray
from covey.model.encoding import get_encoder
from covey.orchestrator.online.fit_result import FitResult
from covey.plugins import Bundle, Descriptor, EncodedRows
from covey.plugins.boundary import describe_rows
from covey.tables.blocks import Block

_ARC_COUNT = 24


def describe_blocks(
    fit_result: FitResult, row_indices: IntArray, labels: IntArray, matrix: FloatArray
) -> Iterator[tuple[Block, Descriptor]]:
    """Yield the descriptors of each block, for the rows whose feature values are ``matrix``."""
    model = fit_result.model
    matrix_columns, sources = np.argsort(model.column_order), fit_result.block_sources
    sources = pd.DataFrame(index=row_indices) if sources is None else sources.iloc[row_indices]
    for block, indices in model.schema.block_indices.items():
        frame = sources[[name for name in block.sources if name in sources]]
        rows = EncodedRows(block.name, matrix[:, matrix_columns[indices]], frame, labels)
        descriptors = describe_rows(get_encoder(block), Bundle(block.meta, block.arrays), rows)
        if descriptors is None:
            descriptors = [
                Descriptor(str(c.name), values, "category" if c.levels else "number", c.levels)
                for c, values in zip(block.output_columns, rows.values.T, strict=True)
            ]
        for descriptor in descriptors:
            yield block, _unwrap_values(descriptor) if descriptor.kind == "cyclic" else descriptor


def format_level(descriptor: Descriptor, value: float) -> str | None:
    """Return the level or the time of day that is nearest to ``value``, or None for a number."""
    if descriptor.unit == "hh:mm":
        return "{:02d}:{:02d}".format(*divmod(round(value * 60) % 1440, 60))
    if not (levels := descriptor.levels):
        return None
    index = round(value - descriptor.bounds[0])
    is_cyclic = descriptor.kind == "cyclic"
    return levels[index % len(levels) if is_cyclic else min(max(index, 0), len(levels) - 1)]


def find_cut(descriptor: Descriptor) -> tuple[float, float]:
    """Return the first and last value of a circle that is cut where the values are sparsest."""
    (low, high), arc_count = descriptor.bounds, len(descriptor.levels) or _ARC_COUNT
    fractions = (descriptor.values[~np.isnan(descriptor.values)] - low) / (high - low)
    counts = np.bincount((fractions * arc_count + 1e-6).astype(int) % arc_count, None, arc_count)
    costs = counts + np.roll(counts, 1) + (np.roll(counts, -1) + np.roll(counts, 2)) / 4
    start = low + (high - low) * int(costs.argmin()) / arc_count
    return start, start + high - low - bool(descriptor.levels)


def _unwrap_values(descriptor: Descriptor) -> Descriptor:
    """Add the period to the values before the cut, so that no cluster is split at the bounds."""
    (low, high), values = descriptor.bounds, descriptor.values
    is_wrapped = values < find_cut(descriptor)[0] - 1e-9
    return descriptor._replace(values=np.where(is_wrapped, values + high - low, values))
