"""The SQL counterparts of the built-in column encoders."""

import math
from collections.abc import Callable
from typing import NamedTuple

from covey.encoders.coordinates import SPHERE_RADIUS
from covey.errors import InputError
from covey.export.expressions import Node, build_dot_product, build_in, build_sql, build_sum
from covey.export.parsing import ColumnReader, get_lowercase_forms
from covey.model.encoding import encode_block
from covey.tables import Column, Schema
from covey.tables.blocks import Block
from covey.tables.columns.raw_column import NON_RESPONSE_TOKENS


class CompiledBlock(NamedTuple):
    """The output columns of a block, and the quantities that its rules test, by name."""

    outputs: list[Node]
    descriptors: dict[str, Node]


def compile_block(reader: ColumnReader, schema: Schema, block: Block) -> CompiledBlock:
    """Define the variables of ``block``, or raise ``InputError`` if SQL cannot express it."""
    is_packed_vector = block.encoder == "vector" and bool(block.meta or block.arrays)
    if block.encoder not in _COMPILERS or is_packed_vector:
        raise InputError(
            f"SQL cannot express the {block.encoder} column '{block.name}', which only covey's "
            "code can encode: use 'covey predict', or refit without that column."
        )
    return _COMPILERS[block.encoder](reader, schema, block)


def _compile_cycle(reader: ColumnReader, schema: Schema, block: Block) -> CompiledBlock:
    period, compute = block.meta["period"], reader.program.compute
    if levels := block.meta["levels"]:
        indices = {text: i for i, level in enumerate(levels) for text in (level, level[:3])}
        value = reader.map_text(block.sources[0], indices, lambda texts: texts.map(indices))
    else:
        value = reader.read_column(schema[block.sources[0]])
    templates = ("COS(_x * _factor)", "SIN(_x * _factor)")
    outputs = [compute(template, x=value, factor=math.tau / period) for template in templates]
    return CompiledBlock(outputs, {block.name: value})


def _compile_scale(reader: ColumnReader, schema: Schema, block: Block) -> CompiledBlock:
    levels, first = block.meta["levels"], block.meta["first"]
    texts = [*levels, *map(str, range(first, first + len(levels)))]
    value = reader.map_text(
        block.sources[0], texts, lambda x: encode_block(block, x.to_frame())[:, 0]
    )
    return CompiledBlock([value], {block.name: value})


def _compile_indicators(reader: ColumnReader, schema: Schema, block: Block) -> CompiledBlock:
    columns = [
        Column(name, "category", "", "category", levels=("0", "1")) for name in block.sources
    ]
    flags, offset = list(map(reader.read_column, columns)), int(block.meta["has_reference"])
    observed = [reader.program.compute("COALESCE(_x, 0)", x=flag) for flag in flags]
    code = reader.program.compute(
        "CASE WHEN _count = 1 THEN _code WHEN _total = 0 THEN _reference END",
        count=build_sum([flag.copy() for flag in observed]),
        code=build_dot_product(range(offset, offset + len(flags)), observed),
        total=build_sum([flag.copy() for flag in flags]),
        reference=0 if offset else None,
    )
    return CompiledBlock([code], {block.name: code})


def _compile_options(reader: ColumnReader, schema: Schema, block: Block) -> CompiledBlock:
    """Search for each option between separators, ignoring spaces and the syntax of a list."""
    separator, compute = block.meta["separator"], reader.program.compute
    key = reader.program.define(reader.read_text(block.sources[0], "COALESCE(LOWER(_x), '')"))
    ignored = [character for character in " []\"'" if character != separator]
    text = build_sql(
        "CASE WHEN STR_POSITION(_x, '[') = 1 THEN REPLACE(_x, ',', _s) ELSE _x END",
        x=key,
        s=separator,
    )
    for character in ignored:
        text = build_sql("REPLACE(_x, _character, '')", x=text, character=character)
    is_missing = build_in(key, sorted(NON_RESPONSE_TOKENS))
    text = compute(
        "CASE WHEN NOT _test THEN _s || _x || _s END", test=is_missing, x=text, s=separator
    )
    outputs = {}
    for option in block.meta["options"]:
        pattern = "".join(character for character in option if character not in ignored)
        positions = [
            build_sql("STR_POSITION(_x, _y)", x=text, y=separator + variant + separator)
            for variant in get_lowercase_forms(pattern)
        ]
        outputs[f"{block.name}: {option}"] = compute(
            "SIGN(CAST(_x AS DOUBLE))", x=build_sum(positions)
        )
    return CompiledBlock(list(outputs.values()), outputs)


def _compile_coordinates(reader: ColumnReader, schema: Schema, block: Block) -> CompiledBlock:
    compute, degrees = (
        reader.program.compute,
        [reader.read_column(schema[x]) for x in block.sources],
    )
    template = (
        "CASE WHEN ABS(_a) <= 90 AND _b BETWEEN -180 AND 360 AND (_a <> 0 OR _b <> 0) THEN _x END"
    )
    north, east = (compute(template, a=degrees[0], b=degrees[1], x=x) for x in degrees)
    phi, theta = map(math.radians, block.meta["centre"])
    angles = {
        "a": compute("_x * _k", x=north, k=math.pi / 180),
        "b": compute("_x * _k - _theta", x=east, k=math.pi / 180, theta=theta),
    }
    # The unit vector along the axes east, north and up at the centre.
    vector = [
        compute(template, **angles, sin=math.sin(phi), cos=math.cos(phi))
        for template in (
            "COS(_a) * SIN(_b)",
            "_cos * SIN(_a) - _sin * COS(_a) * COS(_b)",
            "_sin * SIN(_a) + _cos * COS(_a) * COS(_b)",
        )
    ]
    factor = compute("_radius", radius=SPHERE_RADIUS)
    if not block.meta["is_global"]:
        sine = compute("SQRT(_x * _x + _y * _y) + 1e-100", x=vector[0], y=vector[1])
        factor = compute(
            "_k * ATAN2(_sine, _z) * POWER(_sine, -1)", k=factor, sine=sine, z=vector.pop()
        )
    outputs = [compute("_x * _factor", x=x, factor=factor) for x in vector]
    return CompiledBlock(outputs, dict(zip(block.meta["names"], (north, east), strict=True)))


def _compile_vector(reader: ColumnReader, schema: Schema, block: Block) -> CompiledBlock:
    return CompiledBlock([reader.read_column(schema[name]) for name in block.sources], {})


_COMPILERS: dict[str, Callable[[ColumnReader, Schema, Block], CompiledBlock]] = {
    "coordinates": _compile_coordinates,
    "cyclic": _compile_cycle,
    "multi_label": _compile_options,
    "one_hot": _compile_indicators,
    "ordinal": _compile_scale,
    "vector": _compile_vector,
}
