"""The division of tables into training and test sets."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from covey.errors import InputError
from covey.evaluation.comparisons.stored_results import StoredResults
from covey.orchestrator.offline.results import CorpusResults
from covey.orchestrator.online.extraction import resolve_variant
from covey.plugins import MetaExtractor, Selector

SPLITS = ("family", "thesis")


class TableSplit(NamedTuple):
    """The names of the training and the test tables of fold ``number`` under ``seed``."""

    train: list[str]
    test: list[str]
    seed: int
    number: int


@dataclass(eq=False)
class CrossValidation:
    """The folds and the seeds over which components are compared.

    Parameters
    ----------
    results : CorpusResults or StoredResults
        The tables and their results.
    split : {"family", "thesis"}
        "family" assigns whole families to folds. "thesis" uses the training and test tables of the
        clustering thesis.
    fold_count : int
        The number of folds of the "family" split.
    leave_one_out : bool
        Whether each group of ``groups`` is a test set in turn. It overrides ``fold_count``.
    seed_count : int
        The number of repetitions. Each seed draws its own folds and seeds the training in them.
    requires_search : bool
        Whether to divide only the tables that have grid search results, which runs that search.
    """

    results: CorpusResults | StoredResults
    split: str = "family"
    fold_count: int = 5
    leave_one_out: bool = False
    seed_count: int = 1
    requires_search: bool = True

    def __post_init__(self) -> None:
        self.context = self.results.context
        self.seeds = range(self.context.seed, self.context.seed + self.seed_count)

    @cached_property
    def table_metadata(self) -> pd.DataFrame:
        """The metadata of the tables that belong to ``split``."""
        return filter_by_split(self.results.table_metadata, self.split)

    @cached_property
    def best_ari(self) -> pd.DataFrame:
        """The rows of ``results.best_ari`` that belong to ``split``."""
        best_ari = self.results.best_ari
        return best_ari[best_ari.index.isin(self.table_metadata.index)]

    @cached_property
    def groups(self) -> pd.Series:
        """The statistical unit of each table: its family, or in the "thesis" split itself."""
        metadata = self.table_metadata
        return metadata["family"] if self.split == "family" else metadata.index.to_series()

    @cached_property
    def folds(self) -> list[TableSplit]:
        """The folds of every seed."""
        return [fold for seed in self.seeds for fold in self._draw_folds(seed)]

    def _draw_folds(self, seed: int) -> Iterator[TableSplit]:
        from sklearn.model_selection import PredefinedSplit

        tables = (self.best_ari if self.requires_search else self.table_metadata).index
        if self.split == "thesis" and not self.leave_one_out:
            test_fold = np.where(self.table_metadata.loc[tables, "thesis_split"] == "test", 0, -1)
        else:
            # Round-robin assignment. GroupKFold gives other folds, and so other figures.
            groups = self.groups[tables]
            order = np.random.default_rng(seed).permutation(groups.unique())
            positions = pd.Index(order).get_indexer(groups)
            test_fold = positions if self.leave_one_out else positions % self.fold_count
        splits = list(PredefinedSplit(test_fold).split())
        if not splits or not all(len(train) for train, _ in splits):
            raise InputError(
                f"split={self.split!r} leaves no training or no test table; give at least two "
                "families, or for split='thesis' fill the thesis_split column of index.csv."
            )
        for number, (train, test) in enumerate(splits, 1):
            yield TableSplit(list(tables[train]), list(tables[test]), seed, number)

    def require_corpus(self, kind: str) -> CorpusResults:
        """Return ``results`` if they come from a corpus; else raise an error about ``kind``."""
        if not isinstance(self.results, CorpusResults):
            raise InputError(
                f"Comparing {kind} needs the tables themselves; give a corpus, "
                "such as one made by 'covey corpus generate'."
            )
        return self.results


def filter_by_split(metadata: pd.DataFrame, split: str) -> pd.DataFrame:
    """Keep the clustering thesis's tables for "thesis"; else drop the classification tasks."""
    if split == "thesis":
        return metadata[metadata["thesis_split"].isin(["train", "test"])]
    return metadata[~metadata["is_classification_task"]]


def select_components(available: Collection[str], only: Sequence[str]) -> list[str]:
    """Return ``only`` after checking it against ``available``, or all names if it is empty."""
    if unknown := [name for name in only if name not in available]:
        raise InputError(f"Invalid only={unknown[0]!r}; choose from {', '.join(available)}.")
    return list(dict.fromkeys(only or available))


def select_variants(
    catalogue: Mapping[str, MetaExtractor | Selector], only: Sequence[str], all_variants: bool
) -> dict[str, list[str]]:
    """Resolve each "NAME" or "NAME:VARIANT" of ``only`` to variant names by component name.

    A bare name selects every variant if ``all_variants`` is true, and otherwise the default one.
    An empty ``only`` selects every component.
    """
    selected: dict[str, list[str]] = {}
    for label in only or catalogue:
        name, variant = split_variant_label(label, catalogue)
        component = catalogue[select_components(catalogue, [name])[0]]
        is_expanded = all_variants and not variant
        variants = (
            list(component.variants) if is_expanded else [resolve_variant(component, variant)]
        )
        selected[name] = list(dict.fromkeys([*selected.get(name, ()), *variants]))
    return selected


def split_variant_label(label: str, names: Collection[str]) -> tuple[str, str]:
    """Split "NAME:VARIANT". The variant is "" if ``label`` has none, or is one of ``names``."""
    name, _, variant = (label, "", "") if label in names else label.partition(":")
    return name, variant
