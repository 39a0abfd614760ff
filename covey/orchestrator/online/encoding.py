"""Inference of a schema in which encoders have claimed the columns that need them."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from covey.errors import InputError
from covey.plugins import Claim, Encoder, Encoding
from covey.plugins.boundary import detect_claims, fit_encoder, group_claims
from covey.tables import ROLES, Column, Schema, infer_schema
from covey.tables.blocks import Block
from covey.tables.names import find_column_indices, format_names


def fit_schema(
    frame: pd.DataFrame,
    encoders: Mapping[str, Encoder],
    roles: Mapping[Any, str] | None = None,
    ignore: Sequence[Hashable] = (),
    n_jobs: int = 1,
) -> Schema:
    """Infer the schema of ``frame``, fit the requested encoders, then those that detect columns."""
    names = frame.columns.tolist()
    roles = {**(roles or {}), **dict.fromkeys(ignore, "ignored")}
    indices = find_column_indices(list(roles), names)
    roles = {names[index]: role for index, role in zip(indices, roles.values(), strict=True)}
    plain_roles = {name: role if role in ROLES else "ignored" for name, role in roles.items()}
    requests = list(_group_requests(frame, roles, encoders))
    schema = infer_schema(frame, roles=plain_roles, n_jobs=n_jobs)
    plain_schema = schema
    for encoder, claim in requests:
        schema = _fit_claim(schema, frame, encoder, claim)
    for encoder in encoders.values():
        columns = [
            c for c in schema if not (c.name in roles or c.is_encoded or c.role == "ignored")
        ]
        for claim in detect_claims(encoder, frame, columns, schema):
            schema = _fit_claim(schema, frame, encoder, claim)
    reread = [c.name for c in plain_schema if c.role == "number" and schema[c.name].kind == "text"]
    if plain_schema.notes and reread:
        # The notes on values such as "5 - Excellent", which are no numbers, do not apply any more.
        notes = infer_schema(frame, roles=plain_roles, ignore=reread, n_jobs=n_jobs).notes
        schema = replace(schema, notes=notes + schema.notes[len(plain_schema.notes) :])
    return schema


def _group_requests(
    frame: pd.DataFrame, roles: Mapping[Hashable, str], encoders: Mapping[str, Encoder]
) -> Iterator[tuple[Encoder, Claim]]:
    """Yield a claim for each column, or group of columns, whose role names an encoder."""
    names_by_role: dict[str, list[Hashable]] = {}
    for name in frame.columns:
        if (role := roles.get(name, "ignored")) not in ROLES:
            names_by_role.setdefault(str(role), []).append(name)
    for role, names in names_by_role.items():
        encoder_name, _, argument = role.partition(":")
        if encoder_name not in encoders:
            choices = ", ".join([*ROLES, *encoders])
            raise InputError(f"'{role}' is not a role: give '{names[0]}' one of {choices}.")
        encoder = encoders[encoder_name]
        for claim in group_claims(encoder, frame, names):
            yield encoder, claim._replace(argument=argument or claim.argument, is_requested=True)


def _fit_claim(schema: Schema, frame: pd.DataFrame, encoder: Encoder, claim: Claim) -> Schema:
    """Return ``schema`` with the block of ``claim``; unchanged if a detected claim is declined."""
    columns = [_assign_column(schema[name], encoder) for name in claim.columns]
    # The formats were inferred from these rows, so they are final.
    sources = replace(schema, is_resolved=True).select_sources(columns, frame)
    encoding = fit_encoder(encoder, sources, claim)
    if encoding is None:
        if claim.is_requested:
            names = format_names(list(claim.columns))
            raise InputError(f"The role {encoder.name} does not fit {names}: give another role.")
        return schema
    return _add_block(schema, columns, encoder, claim, encoding)


def _assign_column(column: Column, encoder: Encoder) -> Column:
    """Give ``column`` the role of ``encoder``, keeping only the conventions of a parsed number."""
    if not (encoder.parses_numbers and column.kind == "number"):
        column = Column(column.name, "text", "", "text")
    return replace(column, role=encoder.name, is_encoded=True)


def _add_block(
    schema: Schema, columns: Iterable[Column], encoder: Encoder, claim: Claim, encoding: Encoding
) -> Schema:
    blocks = schema.blocks
    if encoding.dimension_count:
        shape = encoding.dimension_count, encoding.levels, encoding.is_constrained
        state = encoding.state.meta, encoding.state.arrays
        blocks += (Block(claim.name, encoder.name, claim.columns, *shape, *state, encoder),)
    else:
        columns = (replace(column, role="ignored", is_encoded=False) for column in columns)
    replacements = {column.name: replace(column, reason=encoding.reason) for column in columns}
    return replace(
        schema,
        columns=tuple(replacements.get(column.name, column) for column in schema),
        notes=tuple(dict.fromkeys([*schema.notes, *encoding.notes])),
        blocks=blocks,
    )
