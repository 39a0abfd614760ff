"""The schema of a table: column roles that are inferred once and applied to any later rows."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from covey.errors import InputError
from covey.tables._typing import FloatArray, IntArray
from covey.tables.blocks import Block
from covey.tables.columns.column import Column, migrate_version_1_column
from covey.tables.columns.format_changes import FormatEvidence, has_other_format, resolve_columns
from covey.tables.columns.parsing import parse_column, parse_column_to_pandas
from covey.tables.columns.raw_column import RawColumn, find_numpy_number_columns
from covey.tables.columns.value_options import ValueOptions, mask_missing_tokens
from covey.tables.features import FeatureBlock, Features
from covey.tables.names import find_column_indices, format_names

FORMAT_VERSION = 2


@dataclass
class ParseIssues:
    """Counts of non-empty values that were treated as missing.

    One instance can accumulate the counts of many chunks.

    Attributes
    ----------
    unseen_counts : dict of column name to int
        Values of category columns that match no fitted level.
    unreadable_counts : dict of column name to int
        Values of number and date columns that could not be parsed.
    has_other_format : bool
        Whether some value contradicts the formats with which it was parsed.
    format_notes : tuple of str
        One sentence for each format that differs from the fitted one.
    """

    unseen_counts: dict[Hashable, int] = field(default_factory=dict)
    unreadable_counts: dict[Hashable, int] = field(default_factory=dict)
    has_other_format: bool = False
    format_notes: tuple[str, ...] = ()

    def add_count(self, column: Column, count: int) -> None:
        """Record that ``count`` more values of ``column`` were treated as missing."""
        if count:
            counts = self.unseen_counts if column.kind == "category" else self.unreadable_counts
            counts[column.name] = counts.get(column.name, 0) + count

    def merge(self, other: "ParseIssues") -> None:
        """Add the issues of ``other``, which are those of other rows."""
        for counts, other_counts in (
            (self.unseen_counts, other.unseen_counts),
            (self.unreadable_counts, other.unreadable_counts),
        ):
            counts.update({name: counts.get(name, 0) + n for name, n in other_counts.items()})
        self.has_other_format |= other.has_other_format
        self.format_notes = tuple(dict.fromkeys([*self.format_notes, *other.format_notes]))

    def format_messages(self) -> list[str]:
        """Return one sentence for each kind of issue that occurred."""
        counts_by_cause = {
            "a category not seen in fitting": self.unseen_counts,
            "no readable value": self.unreadable_counts,
        }
        return [*self.format_notes] + [
            f"{total:,} {'cell holds' if total == 1 else 'cells hold'} {cause}, "
            f"treated as missing, in {format_names(list(counts))}."
            for cause, counts in counts_by_cause.items()
            if (total := sum(counts.values()))
        ]


@dataclass(frozen=True)
class Schema:
    """The roles and parsing conventions of the columns of a table.

    Iteration yields each ``Column``, and ``schema[name]`` looks one up.

    Attributes
    ----------
    columns : tuple of Column
        The columns, in table order.
    notes : tuple of str
        One sentence for each assumption made during inference.
    missing_tokens : tuple of str
        The values that the option ``na`` declared to be missing.
    is_resolved : bool
        Whether the formats are final, as in the result of ``resolve_formats``. Otherwise each
        frame that is parsed is treated as a whole input, which may use other formats.
    blocks : tuple of Block
        The variables that encoders compute. ``infer_schema`` gives none.
    """

    columns: tuple[Column, ...]
    notes: tuple[str, ...] = ()
    missing_tokens: tuple[str, ...] = ()
    is_resolved: bool = False
    blocks: tuple[Block, ...] = ()

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns)

    def __getitem__(self, name: Hashable) -> Column:
        exact_match = self._columns_by_name.get(str(name))
        return exact_match or self.columns[find_column_indices([name], self.names)[0]]

    @cached_property
    def _columns_by_name(self) -> dict[str, Column]:
        return {str(column.name): column for column in self.columns}

    @property
    def names(self) -> list[Hashable]:
        """The column names, in table order."""
        return [column.name for column in self.columns]

    @property
    def roles(self) -> dict[Hashable, str]:
        """The role of each column, by name."""
        return {column.name: column.role for column in self.columns}

    @property
    def input_columns(self) -> list[Column]:
        """The columns that ``extract_features`` reads."""
        return [column for column in self.columns if column.is_feature]

    @property
    def plain_columns(self) -> list[Column]:
        """The number, date and category columns, which need no encoder."""
        return [column for column in self.input_columns if not column.is_encoded]

    @property
    def feature_columns(self) -> list[Column]:
        """The columns that ``extract_features`` returns: the plain ones, then each block's."""
        return self.plain_columns + [c for block in self.blocks for c in block.output_columns]

    @property
    def block_indices(self) -> dict[Block, IntArray]:
        """The indices in ``feature_columns`` of the output columns of each block."""
        ends = len(self.plain_columns) + np.cumsum([b.dimension_count for b in self.blocks])
        pairs = zip(self.blocks, ends, strict=True)
        return {block: np.arange(end - block.dimension_count, end) for block, end in pairs}

    def resolve_formats(self, chunks: Iterable[pd.DataFrame]) -> Self:
        """Determine the number and date formats of one whole input.

        A format changes only if some values cannot be read the fitted way, or by an option.

        Parameters
        ----------
        chunks : iterable of pandas.DataFrame
            All rows of the input. With no chunks, the fitted formats become final.

        Returns
        -------
        Schema
            A schema that parses each row independently of the others. Its ``notes`` are the
            formats that changed.

        Raises
        ------
        InputError
            If a column mixes two formats.
        """
        return self._resolve_columns(self.input_columns, chunks)

    def _resolve_columns(self, selected: Sequence[Column], chunks: Iterable[pd.DataFrame]) -> Self:
        columns = [column for column in selected if column.kind in ("number", "date")]
        evidence, options = [FormatEvidence() for _ in columns], ValueOptions()
        for chunk in chunks:
            options, chunk = ValueOptions.from_frame(chunk), self._mask_missing_tokens(chunk)
            indices = self._match_columns(columns, chunk)
            for column, counts, index in zip(columns, evidence, indices, strict=True):
                counts.add_rows(column, RawColumn.from_frame(chunk, index))
        resolved_columns, changes = resolve_columns(columns, evidence, options)
        replacements = {column.name: column for column in resolved_columns}
        return replace(
            self,
            columns=tuple(replacements.get(column.name, column) for column in self.columns),
            notes=tuple(f"{text} in {format_names(names)}." for text, names in changes.items()),
            is_resolved=True,
        )

    def _mask_missing_tokens(self, frame: pd.DataFrame) -> pd.DataFrame:
        tokens = {*self.missing_tokens, *ValueOptions.from_frame(frame).na}
        return mask_missing_tokens(frame, sorted(tokens))

    def extract_features(
        self,
        frame: pd.DataFrame,
        parse_issues: ParseIssues | None = None,
        encode_block: Callable[[Block, pd.DataFrame], np.ndarray] | None = None,
    ) -> Features:
        """Convert the feature columns of ``frame`` to a numeric matrix.

        Parameters
        ----------
        frame : pandas.DataFrame
            Rows that have every column of ``input_columns``. Other columns are ignored.
        parse_issues : ParseIssues, optional
            Updated in place with the counts of unseen and unreadable values.
        encode_block : callable, optional
            Applies the encoder of a block to its source columns. Required if there are ``blocks``.

        Returns
        -------
        Features
            Numbers, dates as days since 1970, and category codes; NaN where missing.

        Raises
        ------
        InputError
            If the schema has no feature column, ``frame`` lacks one, or one mixes two formats.
        """
        columns, parse_issues = self.feature_columns, parse_issues or ParseIssues()
        if not columns:
            roles = ", ".join(f"'{column.name}' is {column.role}" for column in self.columns[:6])
            remedy = "add columns of numbers, dates or categories that vary between rows"
            if len(self.columns) == 1:
                remedy += ", or separate the fields with commas or tabs if they were not split"
            raise InputError(f"No column can be used ({roles or 'there are none'}): {remedy}.")
        names, block_indices = tuple(str(column.name) for column in columns), self.block_indices
        level_counts = np.array([len(column.levels) for column in columns], dtype=np.int64)
        if not self.blocks:
            return Features(self._parse_columns(columns, frame, parse_issues), names, level_counts)
        if encode_block is None:
            raise TypeError("encode_block is required, because the schema has blocks.")
        self._match_columns(self.input_columns, frame)  # One error names all missing columns.
        values = np.empty((len(frame), len(columns)))
        if plain_columns := self.plain_columns:
            values[:, : len(plain_columns)] = self._parse_columns(
                plain_columns, frame, parse_issues
            )
        for block, indices in block_indices.items():
            sources = self.select_sources([self[n] for n in block.sources], frame, parse_issues)
            values[:, indices[0] : indices[-1] + 1] = encoded = encode_block(block, sources)
            failure_count = _count_populated_rows(sources[np.isnan(encoded).all(axis=1)])
            parse_issues.add_count(replace(block.output_columns[0], name=block.name), failure_count)
        blocks = (FeatureBlock(i, b.is_constrained) for b, i in block_indices.items() if len(i) > 1)
        return Features(values, names, level_counts, tuple(blocks))

    def select_sources(
        self,
        columns: Sequence[Column],
        frame: pd.DataFrame,
        parse_issues: ParseIssues | None = None,
    ) -> pd.DataFrame:
        """Return the input of an encoder: ``columns`` of ``frame``, parsed only if numbers."""
        sources = frame.iloc[:, self._match_columns(columns, frame)]
        sources.columns = pd.Index([column.name for column in columns], tupleize_cols=False)
        sources = self._mask_missing_tokens(sources)
        if not (numbers := tuple(column for column in columns if column.kind == "number")):
            return sources
        schema = Schema(numbers, is_resolved=self.is_resolved)
        values = schema._parse_columns(numbers, sources, parse_issues or ParseIssues())
        parsed = pd.DataFrame(
            values, sources.index, sources.columns[[c.kind == "number" for c in columns]]
        )
        if len(numbers) == len(columns):
            return parsed
        return pd.concat([parsed, sources.drop(columns=parsed.columns)], axis=1)[sources.columns]

    def _parse_columns(
        self, columns: Sequence[Column], frame: pd.DataFrame, parse_issues: ParseIssues
    ) -> FloatArray:
        """Convert number, date and category ``columns`` of ``frame`` to a float matrix."""
        indices, frame = self._match_columns(columns, frame), self._mask_missing_tokens(frame)
        if find_numpy_number_columns(frame)[indices].all() and all(map(_is_plain_number, columns)):
            subset = frame if indices == list(range(frame.shape[1])) else frame.iloc[:, indices]
            values = np.array(subset.to_numpy(dtype=np.float64), order="C")
            if (is_infinite := np.isinf(values)).any():
                values[is_infinite] = np.nan
        else:
            transposed = np.empty((len(columns), len(frame)))
            issue_counts, is_other_format = [], _contradicts_options(columns, frame)
            for output, column, index in zip(transposed, columns, indices, strict=True):
                raw_column = RawColumn.from_frame(frame, index)
                is_other_format = is_other_format or has_other_format(column, raw_column)
                if is_other_format and not self.is_resolved:
                    schema = self._resolve_columns(columns, [frame])
                    notes = dict.fromkeys([*parse_issues.format_notes, *schema.notes])
                    parse_issues.format_notes = tuple(notes)
                    resolved = [schema[column.name] for column in columns]
                    return schema._parse_columns(resolved, frame, parse_issues)
                output[:], issue_count = parse_column(column, raw_column)
                issue_counts.append(issue_count)
            parse_issues.has_other_format |= is_other_format
            for column, issue_count in zip(columns, issue_counts, strict=True):
                parse_issues.add_count(column, issue_count)
            values = np.ascontiguousarray(transposed.T)
        return values

    def parse(self, frame: pd.DataFrame, columns: Iterable[Hashable] | None = None) -> pd.DataFrame:
        """Convert columns of ``frame`` to the pandas types that the schema assigns to them.

        Parameters
        ----------
        frame : pandas.DataFrame
            The rows to parse.
        columns : iterable of column names, optional
            The columns to return. By default, all columns of the schema.

        Returns
        -------
        pandas.DataFrame
            Numbers as float64, dates as datetime64, categories as Categorical and all other
            columns as strings, with the index of ``frame``.
        """
        selected = list(self.columns) if columns is None else [self[name] for name in columns]
        indices, frame = self._match_columns(selected, frame), self._mask_missing_tokens(frame)
        arrays, has_options = {}, _contradicts_options(selected, frame)
        for column, index in zip(selected, indices, strict=True):
            raw_column = RawColumn.from_frame(frame, index)
            if not self.is_resolved and (has_options or has_other_format(column, raw_column)):
                names = [column.name for column in selected]
                return self._resolve_columns(selected, [frame]).parse(frame, names)
            arrays[column.name] = parse_column_to_pandas(column, raw_column)
        return pd.DataFrame(arrays, index=frame.index)

    def _match_columns(self, columns: Sequence[Column], frame: pd.DataFrame) -> list[int]:
        """Return the index in ``frame`` of each of ``columns``.

        Columns match by name, or by position if either table is an array without column names.
        """
        names, fitted_names = frame.columns.tolist(), self.names
        if list(range(len(names))) in (names, fitted_names) and len(names) == len(fitted_names):
            names = names if set(map(str, names)) == set(map(str, fitted_names)) else fitted_names
        return find_column_indices([column.name for column in columns], names)

    def to_json(self) -> dict[str, Any]:
        """Return a JSON-serializable dict, without the ``arrays`` of the blocks."""
        columns = [column.to_json() for column in self.columns]
        stored = {"version": FORMAT_VERSION, "columns": columns, "notes": list(self.notes)}
        stored["blocks"] = [block.to_json() for block in self.blocks]
        return stored | {"missing_tokens": list(self.missing_tokens)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Deserialize the result of ``to_json``; raise ``InputError`` if it is invalid or newer."""
        try:
            if (version := stored["version"]) <= FORMAT_VERSION:
                columns = stored["columns"]
                if version == 1:
                    columns = map(migrate_version_1_column, columns)
                tokens = tuple(map(str, stored.get("missing_tokens", ())))
                columns, notes = tuple(map(Column.from_json, columns)), tuple(stored["notes"])
                blocks = tuple(map(Block.from_json, stored.get("blocks", ())))
                return cls(columns, notes, tokens, blocks=blocks)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError("The stored schema is damaged: fit the model again.") from error
        raise InputError(f"Schema version {version} was written by a newer covey: upgrade covey.")


def _count_populated_rows(frame: pd.DataFrame) -> int:
    """Count the rows of ``frame`` in which no value is missing."""
    mask = np.ones(len(frame), dtype=bool)
    for index in range(frame.shape[1]):
        if mask.any():
            mask &= RawColumn.from_frame(frame, index).find_unparsed_rows(
                np.full(len(mask), np.nan)
            )
    return int(mask.sum())


def _is_plain_number(column: Column) -> bool:
    """Return whether numeric input for ``column`` needs no sentinel or percentage handling."""
    return column.kind == "number" and not column.sentinels and column.unit != "%"


def _contradicts_options(columns: Sequence[Column], frame: pd.DataFrame) -> bool:
    """Return whether ``frame`` declares another format than one of ``columns`` has."""
    options = ValueOptions.from_frame(frame)
    return any(
        (column.kind == "number" and options.decimal not in (None, column.decimal_mark))
        or (column.kind == "date" and options.date_order not in (None, column.date_order))
        for column in columns
    )
