"""Speed of meta-feature extraction and the off-line phase."""

from functools import partial
from pathlib import Path

import numpy as np

from .harness import Case, Workload, WorkloadPair, create_command


def _prepare_ud2v(directory: Path) -> WorkloadPair:
    from covey.knowledge.store import open_knowledge_base
    from covey.meta_extractors import ud2v
    from covey.nn.layers import apply_mlp

    X = np.random.default_rng(0).random((2000, 50))
    weights = open_knowledge_base().get("extractor.ud2v")

    def embed_by_double_sum() -> object:
        pooled = []
        for column in X.T.astype(np.float32):
            total = -apply_mlp(weights.arrays, "f", np.column_stack([column, column])).sum(axis=0)
            for chunk in np.array_split(column, 250):
                pairs = np.dstack(np.broadcast_arrays(chunk[:, None], column)).reshape(-1, 2)
                total += np.ones(len(pairs), np.float32) @ apply_mlp(weights.arrays, "f", pairs)
            pooled.append(total / (len(column) * (len(column) - 1)))
        column_embeddings = apply_mlp(weights.arrays, "g", np.array(pooled))
        return apply_mlp(weights.arrays, "h", column_embeddings.mean(axis=0))

    return lambda: ud2v.embed_description(ud2v.compute_histograms(X), weights), embed_by_double_sum


def _prepare_meta_features(extractor: str, directory: Path) -> WorkloadPair:
    import pandas as pd

    import covey

    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=100_000)
    frame = pd.DataFrame(rng.normal(size=(4, 20))[labels] + rng.normal(size=(100_000, 20)))
    frame = frame.round(4).add_prefix("x").assign(group=labels)
    frame.to_csv(directory / "table.csv", index=False)
    return (
        lambda: covey.meta_features(frame, extractor, target="group"),
        lambda: pd.read_csv(directory / "table.csv"),
    )


def _create_covey_command(directory: Path, arguments: str) -> Workload:
    return create_command(directory, "covey", *arguments.split())


def _generate_corpus(directory: Path, table_count: int) -> None:
    _create_covey_command(directory, f"corpus generate -o corpus -n {table_count} --seed 77")()


def _prepare_learn(directory: Path) -> WorkloadPair:
    _generate_corpus(directory, 150)
    arguments = "learn corpus --part extractors --extractor autoclust"
    return (
        _create_covey_command(directory, f"{arguments} -o out2 --cache work2 --jobs 2"),
        _create_covey_command(directory, f"{arguments} -o out1 --cache work1 --jobs 1"),
    )


def _prepare_compare(directory: Path) -> WorkloadPair:
    _generate_corpus(directory, 30)
    compare = "compare extractors corpus --only distance --only ferrari --cache compared"
    learn = "learn corpus -o out --part extractors --extractor distance --cache learned"
    return _create_covey_command(directory, compare), _create_covey_command(directory, learn)


CASES = [
    Case("UD2V, 2,000 × 50", "the literal double sum", _prepare_ud2v, max_ratio=0.01, warm_up=True),
    *(
        Case(
            f"meta_features {name}, 100,000 × 20",
            "pandas reading the table",
            partial(_prepare_meta_features, name),
            warm_up=True,
        )
        for name in (
            "ud2v",
            "ud2v_pairs",
            "distance",
            "ferrari",
            "autoclust",
            "marco_ge",
            "dataset2vec",
            "landmarks",
        )
    ),
    Case("learn, 150 tables, two cores", "the same on one core", _prepare_learn, max_ratio=1 / 1.6),
    Case("compare extractors, 30 tables", "learning from them", _prepare_compare),
]
