"""The built-in meta-feature extractors, each of which maps a table to a fixed-length vector."""

from covey.plugins import MetaExtractor, hookimpl


@hookimpl
def covey_meta_extractors() -> list[MetaExtractor]:
    """Import and return the built-in extractors."""
    from covey.meta_extractors import (
        autoclust,
        dataset2vec,
        distance,
        ferrari,
        landmarks,
        marco_ge,
        size,
        ud2v,
        ud2v_pairs,
    )

    modules = (ud2v, distance, ferrari, autoclust, marco_ge, dataset2vec, ud2v_pairs, landmarks)
    return [module.EXTRACTOR for module in (*modules, size)]
