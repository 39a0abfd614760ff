"""Generators of clusters that fill 2-D regions: thick curves and polygons that nearly touch."""

import numpy as np
from numpy.random import Generator
from scipy.interpolate import make_interp_spline
from scipy.spatial import cKDTree

from covey.geometry.arrays import BoolArray, FloatArray, IntArray
from covey.orchestrator.offline.generators import distributions as dist

# Regions are masks over this many uniform random sites, from which the rows are sampled.
_SITE_COUNT = 7000


def generate_regions(rng: Generator, row_count: int) -> dist.LabelledPoints:
    """Generate regions by rejection sampling, each a narrow gap away from the previous ones."""
    sites, k = rng.random((_SITE_COUNT, 2)), dist.sample_cluster_count(rng, row_count // 5, 10)
    site_labels, spacing = np.full(len(sites), -1), np.sqrt(0.4 / row_count)
    min_gap = spacing * dist.sample_log_uniform(rng, 1.3, 4.5)
    is_free = np.ones(len(sites), dtype=bool)
    for _ in range(15 * k):
        cluster, mask = site_labels.max() + 1, _sample_region_mask(rng, sites, k)
        if cluster == k:
            break
        if cluster and mask.any():
            # A region that loses many sites to the gap may become disconnected.
            if not 0.88 <= is_free[mask].mean() <= (1 if rng.random() < 0.1 else 0.995):
                continue
            mask &= is_free
        if mask.sum() > 60:
            site_labels[mask] = cluster
            is_free &= cKDTree(sites[mask]).query(sites, distance_upper_bound=min_gap)[0] > 1
    density = np.exp(rng.choice([0.0, 0.0, 0.3, 0.7]) * rng.normal(size=k + 1))[site_labels]
    noise_density = rng.choice([0.0, dist.sample_log_uniform(rng, 0.005, 0.1)], p=[0.55, 0.45])
    density[site_labels < 0] = noise_density
    if rng.random() < 0.15:
        gradients = rng.normal(size=(k + 1, 2))[site_labels]
        density *= np.exp(3 * (sites * gradients).sum(axis=1).clip(-1, 1))
    selected = rng.choice(len(sites), row_count, p=density / density.sum())
    jitter = spacing * rng.choice([0.25, 0.25, 0.5]) * rng.normal(size=(row_count, 2))
    points, labels = sites[selected] + jitter, site_labels[selected]
    labels[np.bincount(labels + 1)[labels + 1] < 6] = -1
    if rng.random() < 0.2:
        points, labels = dist.add_bridge_noise(rng, points, labels)
    return points * [1, rng.choice([1, 1, rng.uniform(0.5, 2)])], labels


def generate_touching_discs(rng: Generator, row_count: int) -> dist.LabelledPoints:
    """Generate uniformly filled L1 or L2 discs that touch or overlap slightly."""
    k = dist.sample_cluster_count(rng, row_count // 3, max_count=8)
    radii, norm = np.exp(rng.choice([0.0, 0.35]) * rng.normal(size=k)), rng.choice([1, 2, 2])
    centres = np.zeros((k, 2))
    for index in range(1, k):
        angle = rng.integers(4) * np.pi / 2 if norm == 1 else rng.random() * 2 * np.pi
        centres[index] = centres[rng.integers(index)]
        min_gaps = rng.uniform(0.93, 1.2) * (radii[:index] + radii[index])
        while (np.linalg.norm(centres[:index] - centres[index], norm, axis=1) < min_gaps).any():
            centres[index] += 0.02 * np.array([np.cos(angle), np.sin(angle)])
    weights = radii ** rng.choice([2, 2, 1])
    labels = rng.choice(k, row_count, p=weights / weights.sum())
    proposals = rng.uniform(-1, 1, (4 * row_count, 2))
    offsets = proposals[np.linalg.norm(proposals, norm, axis=1) <= 1][:row_count]
    if rng.random() < 0.35:
        _arrange_on_grid(rng, offsets, labels, norm)
    return centres[labels] + radii[labels, None] * offsets, labels


def _arrange_on_grid(rng: Generator, points: FloatArray, labels: IntArray, norm: int) -> None:
    """Overwrite each cluster's ``points`` with a jittered grid, as in manually drawn data sets."""
    for cluster, size in zip(*np.unique(labels, return_counts=True), strict=True):
        ticks = np.linspace(-1, 1, int(np.sqrt(size * (2 if norm == 1 else 1.28))) + 2)
        grid = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
        grid = grid[np.argsort(np.linalg.norm(grid, norm, axis=1))[:size]]
        points[labels == cluster] = grid + rng.normal(size=grid.shape) * 0.3 / len(ticks)


def _sample_region_mask(rng: Generator, sites: FloatArray, k: int) -> BoolArray:
    """Select the ``sites`` in a random convex region, arc or thick path, one of ``k`` regions."""
    scale, variant = dist.sample_log_uniform(rng, 0.35, 1.3) / np.sqrt(k), rng.random()
    rotation = dist.sample_rotation(rng, 2) if rng.random() < 0.6 else np.eye(2)
    points = (sites - rng.uniform(0.15, 0.85, 2)) @ rotation / scale
    if variant < 0.4:
        semi_axes = 0.5 * np.array([1, dist.sample_log_uniform(rng, 0.2, 1)])
        return np.linalg.norm(points / semi_axes, rng.choice([1, 2, 2, np.inf]), axis=1) < 1
    thickness = dist.sample_log_uniform(rng, 0.05, 0.17)
    if variant < 0.58:
        in_sector = np.arctan2(*points.T) + np.pi < rng.uniform(3, 9)
        return in_sector & (np.abs(np.linalg.norm(points, axis=1) - 0.6) < thickness)
    vertices = np.cumsum(rng.normal(size=(rng.integers(3, 7), 2)), axis=0) * 0.5
    if variant < 0.72:
        # A rectilinear path: each segment is parallel to one axis.
        vertices = np.repeat(vertices, 2, axis=0)
        vertices = np.column_stack([vertices[1:, 0], vertices[:-1, 1]])
    spline = make_interp_spline(range(len(vertices)), vertices, 1 if variant < 0.82 else 2)
    path = spline(np.linspace(0, len(vertices) - 1, 150))
    return cKDTree(path - path.mean(axis=0)).query(points, distance_upper_bound=thickness)[0] < 1
