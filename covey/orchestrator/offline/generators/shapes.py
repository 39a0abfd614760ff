"""Generators of non-convex clusters: curves, rings, polygons and blobs, adjacent or nested.

A pattern is a set of related clusters, such as concentric rings. Each ``_make_*`` pattern function
takes, per cluster, the ``positions`` of its rows along a curve, in [0, 1], and their ``offsets``
across it.
"""

import numpy as np
from numpy.random import Generator
from scipy.spatial import cKDTree

from covey.geometry.arrays import FloatArray, IntArray
from covey.orchestrator.offline.generators import distributions as dist

# One array for each cluster.
_Arrays = list[FloatArray]


def generate_adjacent_shapes(rng: Generator, row_count: int) -> dist.LabelledPoints:
    """Generate random shapes and patterns, separated by small gaps."""
    k = dist.sample_cluster_count(rng, row_count // 4, max_count=12)
    sizes = np.bincount(dist.sample_labels(rng, row_count, k))
    n_dims = 2 if rng.random() < 0.88 else 3
    scale_std, min_gap = 0.1 if rng.random() < 0.6 else 0.5, dist.sample_log_uniform(rng, 1.3, 8)
    clusters: _Arrays = []
    while len(clusters) < len(sizes):
        count = min(len(sizes) - len(clusters), rng.integers(2, 4) if rng.random() < 0.25 else 1)
        new_sizes = sizes[len(clusters) : len(clusters) + count]
        shapes = _sample_pattern(rng, new_sizes) if count > 1 else [_sample_shape(rng, *new_sizes)]
        points = np.vstack(shapes)
        spacing = np.median(cKDTree(points).query(points, 4)[0][:, -1])
        points = points / spacing * np.exp(scale_std * rng.normal())
        if n_dims == 3:
            points = np.column_stack([points, rng.normal(size=len(points)) * rng.uniform(0.1, 1.5)])
        if rng.random() < 0.75:
            points = points @ dist.sample_rotation(rng, n_dims)
        if clusters:
            points = _translate_apart(rng, points, np.vstack(clusters), min_gap)
        clusters += np.split(points, np.cumsum(new_sizes)[:-1])
    return _merge_and_distort(rng, clusters)


def generate_nested_shapes(rng: Generator, row_count: int) -> dist.LabelledPoints:
    """Generate one pattern of interleaved, concentric, crossing or parallel clusters."""
    k = int(min(rng.choice([2, 2, 2, 3, 3, 4, 5, 6]), max(2, row_count // 70)))
    weights = np.exp(rng.choice([0.0, 0.3, 0.6]) * rng.normal(size=k))
    sizes = 20 + (weights / weights.sum() * max(row_count - 20 * k, 0)).astype(int)
    clusters = (_sample_3d_pattern if rng.random() < 0.12 else _sample_pattern)(rng, sizes)
    rotation = dist.sample_rotation(rng, clusters[0].shape[1])
    if rng.random() < 0.5:
        clusters = [cluster @ rotation for cluster in clusters]
    return _merge_and_distort(rng, clusters)


def _merge_and_distort(rng: Generator, clusters: _Arrays) -> dist.LabelledPoints:
    """Stack ``clusters``, then randomly rescale, add noise and embed in more dimensions."""
    points = np.vstack(clusters)
    labels = np.repeat(np.arange(len(clusters)), [len(cluster) for cluster in clusters])
    if rng.random() < 0.2:
        points = points * np.exp(0.8 * rng.normal(size=points.shape[1]))
    if rng.random() < 0.2:
        points, labels = dist.add_uniform_noise(rng, points, labels)
    elif rng.random() < 0.12:
        add_noise = dist.add_outliers if rng.random() < 0.6 else dist.add_bridge_noise
        points, labels = add_noise(rng, points, labels)
    if rng.random() < 0.05:
        n_dims = int(rng.integers(4, 12))
        noise = rng.normal(size=(len(points), n_dims)) * 0.01 * points.std()
        points = points @ dist.sample_rotation(rng, n_dims)[: points.shape[1]] + noise
    return points, labels


def _translate_apart(
    rng: Generator, points: FloatArray, fixed_points: FloatArray, min_gap: float
) -> FloatArray:
    """Move ``points`` in a random direction until they are ``min_gap`` from ``fixed_points``."""
    tree = cKDTree(fixed_points)
    direction = dist.sample_rotation(rng, points.shape[1])[0] * rng.choice([-1, 1])
    points = points - points.mean(axis=0) + fixed_points[rng.integers(len(fixed_points))]
    # The 1% quantile lets the tail of a blob come closer than min_gap.
    while np.quantile(tree.query(points)[0], 0.01) < min_gap:
        points = points + direction * max(1.0, min_gap / 2)
    return points


def _sample_positions(rng: Generator, row_count: int, variant: float) -> FloatArray:
    """Sample positions in [0, 1]: evenly spaced, uniform or beta, as ``variant`` increases."""
    if variant < 0.25:
        return np.linspace(0, 1, row_count)
    return rng.random(row_count) if variant < 0.85 else rng.beta(2.5, 2.5, row_count)


def _sample_offsets(rng: Generator, row_count: int, variant: float) -> FloatArray:
    """Sample offsets with unit variance: normal if ``variant < 0.6``, otherwise uniform."""
    return rng.normal(size=row_count) if variant < 0.6 else rng.uniform(-1.73, 1.73, row_count)


def _to_cartesian(radius: FloatArray | float, angle: FloatArray) -> FloatArray:
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def _sample_shape(rng: Generator, row_count: int) -> FloatArray:
    """Sample one 2-D cluster: a blob, a curve, or a filled rectangle or triangle."""
    t = _sample_positions(rng, row_count, rng.random())
    noise = _sample_offsets(rng, row_count, rng.random())
    noise *= dist.sample_log_uniform(rng, 0.005, 0.07)
    kinds = ["blob", "line", "arc", "sine", "star", "polygon"]
    kind = rng.choice(kinds, p=[0.42, 0.14, 0.17, 0.09, 0.08, 0.1])
    if kind == "blob" or row_count < 25:
        blob = dist.sample_blob(rng, row_count, 2)
        return blob * np.exp(rng.choice([0, 0.5]) * rng.normal(size=2))
    if kind == "line":
        return np.column_stack([t, noise])
    if kind == "arc":
        return _to_cartesian(0.5 + noise, t * min(rng.uniform(2, 9), 2 * np.pi))
    if kind == "sine":
        amplitude, frequency = rng.uniform(0.05, 0.25), rng.uniform(4, 12)
        return np.column_stack([t, amplitude * np.sin(t * frequency) + noise / 2])
    if kind == "star":
        angles = rng.integers(rng.integers(2, 5), size=row_count) * rng.choice([np.pi / 2, 2.1])
        return _to_cartesian(t, angles) + noise[:, None] * rng.normal(size=(row_count, 2))
    points = rng.random((row_count, 2))
    if rng.random() < 0.5:
        points = np.where(points.sum(axis=1, keepdims=True) > 1, 1 - points, points)
    return points * [1, rng.uniform(0.2, 1)]


def _sample_pattern(rng: Generator, sizes: IntArray) -> _Arrays:
    """Sample a random 2-D pattern whose clusters have the given ``sizes``."""
    patterns = [_make_rings, _make_spirals, _make_moons, _make_parallel_curves]
    patterns += [_make_enclosed_blobs, _make_crossing_gaussians, _make_dense_cores]
    position_variant, offset_variant = rng.random(2)
    # Clusters are one unit apart, so noise_std is a fraction of the gap between them.
    noise_std = dist.sample_log_uniform(rng, 0.02, 0.19)
    positions = [_sample_positions(rng, size, position_variant) for size in sizes]
    offsets = [noise_std * _sample_offsets(rng, size, offset_variant) for size in sizes]
    make_pattern = patterns[rng.choice(7, p=[0.26, 0.15, 0.15, 0.2, 0.13, 0.06, 0.05])]
    return make_pattern(rng, positions, offsets)


def _make_rings(rng: Generator, positions: _Arrays, offsets: _Arrays) -> _Arrays:
    """Make concentric rings or arcs, the smallest cluster innermost and possibly a blob."""
    min_radius = rng.choice([0.0, rng.uniform(0.3, 1.5)])
    half_turns = rng.choice([2, 2, 2, rng.uniform(0.8, 1.8)])
    order = np.argsort([len(t) for t in positions])
    rings = [
        _to_cartesian(min_radius + rank + offset, t * half_turns * np.pi)
        for rank, t, offset in zip(np.argsort(order), positions, offsets, strict=True)
    ]
    if min_radius == 0:
        rings[order[0]] = dist.sample_blob(rng, len(rings[order[0]]), 2) * rng.uniform(0.08, 0.22)
    return rings


def _make_spirals(rng: Generator, positions: _Arrays, offsets: _Arrays) -> _Arrays:
    """Make interleaved spiral arms, with fewer turns if the clusters are small."""
    k = len(positions)
    turn_count = rng.uniform(0.5, max(0.8, min(2.2, min(map(len, positions)) / 45 / k)))
    start, exponent = rng.uniform(0.15, 0.4), rng.uniform(0.6, 1)
    phases = [start + turn_count * t**exponent for t in positions]
    return [
        _to_cartesian(k * phase + 0.7 * offset, 2 * np.pi * (phase + index / k))
        for index, (phase, offset) in enumerate(zip(phases, offsets, strict=True))
    ]


def _make_moons(rng: Generator, positions: _Arrays, offsets: _Arrays) -> _Arrays:
    """Make a row of interleaved half circles."""
    radius, overlap = rng.uniform(1.3, 2.5), rng.uniform(0.2, 0.9)
    return [
        _to_cartesian(radius + offset * radius / 1.6, t * np.pi) * [1, (-1) ** index]
        + [1.1 * radius * index + 0.3 * (index // 2), overlap * radius * (index % 2) * 0.8]
        for index, (t, offset) in enumerate(zip(positions, offsets, strict=True))
    ]


def _make_parallel_curves(rng: Generator, positions: _Arrays, offsets: _Arrays) -> _Arrays:
    """Make parallel lines or sine curves."""
    length, amplitude = dist.sample_log_uniform(rng, 2, 12), rng.choice([0, rng.uniform(0.3, 1.5)])
    frequency, shift_std, is_gaussian = rng.uniform(2, 9), rng.choice([0, 0.3]), rng.random() < 0.3
    curves = []
    for index, (t, offset) in enumerate(zip(positions, offsets, strict=True)):
        x = rng.normal(0.5, 0.25, len(t)) if is_gaussian else t
        y = index + offset + amplitude * np.sin(frequency * x)
        curves.append(np.column_stack([length * (x + shift_std * rng.normal()), y]))
    return curves


def _make_enclosed_blobs(rng: Generator, positions: _Arrays, offsets: _Arrays) -> _Arrays:
    """Make a ring or an arc from the first cluster, around blobs made from the others."""
    blob_count = len(positions) - 1
    radius, phase = (0.45 + 0.13 * blob_count) * (blob_count > 1), rng.random() * 6
    arc_angle = rng.choice([2, rng.uniform(1, 1.9)]) * np.pi
    clusters = [_to_cartesian(radius + 1.1 + offsets[0], positions[0] * arc_angle)]
    angles = phase + np.arange(blob_count) * 2 * np.pi / blob_count
    kind, std = dist.sample_blob_kind(rng), rng.uniform(0.08, 0.24)
    for centre, t in zip(_to_cartesian(radius, angles), positions[1:], strict=True):
        clusters.append(centre + std * dist.sample_blob(rng, len(t), 2, kind))
    return clusters


def _make_crossing_gaussians(rng: Generator, positions: _Arrays, offsets: _Arrays) -> _Arrays:
    """Make elongated Gaussians that cross at the origin or radiate from it."""
    k, radius = len(positions), rng.choice([0.0, rng.uniform(2, 3)])
    if k > 3:
        radius = rng.uniform(2.2, 3)
    clusters = []
    for index, offset in enumerate(offsets):
        angle = (index + 0.15 * rng.normal()) * (2 if radius and k > 2 else 1) * np.pi / k
        rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        points = np.column_stack([radius + rng.normal(size=len(offset)), 1.5 * offset])
        clusters.append(points @ rotation)
    return clusters


def _make_dense_cores(rng: Generator, positions: _Arrays, offsets: _Arrays) -> _Arrays:
    """Make one sparse blob from the first cluster, with dense blobs inside or next to it."""
    clusters = [dist.sample_blob(rng, len(positions[0]), 2, str(rng.choice(["normal", "ball"])))]
    core_count, std = len(positions) - 1, rng.uniform(0.07, 0.25)
    radius = rng.uniform(0 if core_count == 1 else 1.0, 2.4)
    centres = _to_cartesian(radius, np.arange(core_count) * 2 * np.pi / core_count)
    for centre, t in zip(centres, positions[1:], strict=True):
        clusters.append(centre + std * rng.normal(size=(len(t), 2)))
    return clusters


def _sample_3d_pattern(rng: Generator, sizes: IntArray) -> _Arrays:
    """Sample up to three 3-D clusters: concentric spheres, interlocking rings or helices."""
    kind, noise_std, clusters = rng.integers(3), dist.sample_log_uniform(rng, 0.02, 0.13), []
    for index, size in enumerate(np.sort(sizes[:3])):
        t = rng.random(size) * 2 * np.pi
        if kind == 0:
            directions = rng.normal(size=(size, 3))
            points = directions / np.linalg.norm(directions, axis=1, keepdims=True) * index**1.3
        elif kind == 1:
            ring = np.column_stack([np.cos(t) + 1.3 * index, np.sin(t), 0 * t])
            points = ring[:, [0, 2, 1]] if index % 2 else ring
        else:
            points = np.column_stack([_to_cartesian(1.0, 1.5 * t + 2.1 * index), 0.8 * t])
        clusters.append(points + noise_std * rng.normal(size=(size, 3)))
    return clusters
