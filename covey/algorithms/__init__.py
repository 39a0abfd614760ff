"""Built-in clustering algorithms. Each module defines one as ``ALGORITHM``."""

from dataclasses import replace

from covey.plugins import Algorithm, hookimpl


@hookimpl
def covey_algorithms() -> list[Algorithm]:
    """Return the built-in algorithms, all of which have a bounded run time."""
    from covey.algorithms import (
        affinity_propagation,
        agglomerative,
        birch,
        communities,
        dbscan,
        diffusion,
        gaussian_mixture,
        hdbscan,
        kmeans,
        latent_classes,
        layers,
        mean_shift,
        optics,
        patchwork,
        pruned_tree,
        spectral,
        valleys,
    )

    algorithms = [
        kmeans.ALGORITHM,
        gaussian_mixture.ALGORITHM,
        pruned_tree.ALGORITHM,
        valleys.ALGORITHM,
        diffusion.ALGORITHM,
        latent_classes.ALGORITHM,
        patchwork.ALGORITHM,
        layers.ALGORITHM,
        communities.ALGORITHM,
        agglomerative.ALGORITHM,
        spectral.ALGORITHM,
        dbscan.ALGORITHM,
        optics.ALGORITHM,
        birch.ALGORITHM,
        mean_shift.ALGORITHM,
        affinity_propagation.ALGORITHM,
        hdbscan.ALGORITHM,
    ]
    return [replace(algorithm, bounded_runtime=True) for algorithm in algorithms]
