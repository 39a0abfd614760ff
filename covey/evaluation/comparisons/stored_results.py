"""The per-table results that a knowledge base stores, for comparisons without a corpus."""

from collections.abc import Sequence

import pandas as pd

from covey.errors import InputError
from covey.orchestrator.offline.artifacts import METADATA_KEYS
from covey.orchestrator.online.context import RunContext
from covey.orchestrator.online.extraction import get_extractor_artifact_name
from covey.plugins import MetaExtractor

UNTRAINED_VARIANT = "untrained"


class StoredResults:
    """The counterpart of ``CorpusResults`` that reads a knowledge base and computes nothing.

    Parameters
    ----------
    context : RunContext
        Provides the knowledge base.
    algorithms : sequence of str
        The algorithms to include. Empty or "all" selects every stored algorithm.

    Attributes
    ----------
    best_ari, table_metadata : DataFrame
        As in ``CorpusResults``.
    """

    def __init__(self, context: RunContext, algorithms: Sequence[str] = ()) -> None:
        if (datasets := context.stored("datasets")) is None:
            raise InputError("The knowledge base lists no tables; give a corpus to compare on.")
        tables, stored = datasets.meta["names"], datasets.meta["algorithms"]
        if unknown := [name for name in algorithms if name not in [*stored, "all"]]:
            raise InputError(f"Algorithm {unknown[0]!r} has no stored results; give a corpus.")
        self.context = context
        self.algorithms = tuple(stored if not algorithms or "all" in algorithms else algorithms)
        self.best_ari = pd.DataFrame(datasets.arrays["ari"], tables, stored)[list(self.algorithms)]
        columns = {column: datasets.meta[key] for column, key in METADATA_KEYS.items()}
        self.table_metadata = pd.DataFrame(columns, tables)

    def load_meta_features(self, extractor: MetaExtractor, variant: str) -> pd.DataFrame:
        """Return the stored meta-features by table, unless they depend on trained weights."""
        if extractor.fit is not None and not variant.endswith(UNTRAINED_VARIANT):
            raise InputError("Stored weights were trained on the test tables; give a corpus.")
        name = get_extractor_artifact_name("meta_features", extractor, variant)
        if (artifact := self.context.stored(name)) is None:
            raise InputError("The knowledge base lacks their meta-features; give a corpus.")
        return pd.DataFrame(artifact.arrays["values"], artifact.meta["tables"])
