"""Filling gaps in a matrix of sites × samples, in place."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epibridge.arrays import Floats, Ints
from epibridge.parallel import parallel_map

NEIGHBOURS = 10
LARGEST_SET = 1500
_SKETCH_SAMPLES, _SPLIT_ROUNDS = 100, 5
_BLOCK_VALUES = 500_000


def row_blocks(values: NDArray[Any]) -> list[slice]:
    """Slices of rows that are small enough to copy."""
    step = max(1, _BLOCK_VALUES // values.shape[1])
    return [slice(start, start + step) for start in range(0, len(values), step)]


def impute_means(values: NDArray[Any], means: Floats) -> None:
    """Give each gap its site's mean."""
    for rows in row_blocks(values):
        np.copyto(values[rows], means[rows, None], where=np.isnan(values[rows]))


def impute_knn(values: NDArray[Any], means: Floats, seed: int = 0) -> None:
    """Give each gap the mean of the site's 10 nearest sites in that sample, as Bioconductor's ``impute.knn``.

    Every site must be measured in at least half of the samples; ``means`` are the sites' means. More than 1,500
    sites are first divided into similar sets at random, so only then do the results differ from R's.
    """
    sketch = values[:, :: -(-values.shape[1] // _SKETCH_SAMPLES)].astype(np.float32)
    impute_means(sketch, means)
    sets = list(_similar_sets(sketch, np.arange(len(values)), np.random.default_rng(seed)))

    def fill(rows: Ints) -> None:
        values[rows] = _filled(values[rows].astype(float), means[rows])

    list(parallel_map(fill, sets, local=True, most=2))


def _similar_sets(sketch: NDArray[np.float32], rows: Ints, random: np.random.Generator) -> Iterator[Ints]:
    """Two-means, repeated until no set is too large."""
    if len(rows) <= LARGEST_SET:
        yield rows
        return
    points = sketch[rows]
    first, second = points[random.choice(len(rows), 2, replace=False)]
    for _ in range(_SPLIT_ROUNDS):
        along = np.einsum("ps,s->p", points, first - second)
        nearer = along > (first + second) @ (first - second) / 2
        if min(nearer.sum(), (~nearer).sum()) <= NEIGHBOURS:
            # Outliers or identical sites would make a set with too few neighbours.
            nearer = along.argsort(kind="stable").argsort() < len(rows) // 2
        first, second = points[nearer].mean(axis=0), points[~nearer].mean(axis=0)
    del points
    yield from _similar_sets(sketch, rows[nearer], random)
    yield from _similar_sets(sketch, rows[~nearer], random)


def _filled(values: Floats, means: Floats) -> Floats:
    gaps = np.isnan(values)
    gapped = np.flatnonzero(gaps.any(axis=1))
    if not len(gapped):
        return values
    measured, known = (~gaps).astype(float), np.where(gaps, 0, values)
    squares = known**2
    sums = squares[gapped] @ measured.T + measured[gapped] @ squares.T - 2 * known[gapped] @ known.T
    with np.errstate(invalid="ignore", divide="ignore"):
        distances = sums / (measured[gapped] @ measured.T)
        distances[np.arange(len(gapped)), gapped] = np.nan
        neighbours = min(NEIGHBOURS, len(values) - 1)
        nearest = np.argpartition(distances, neighbours, axis=1)[:, :neighbours]
        site, sample = np.nonzero(gaps[gapped])
        cells = nearest[site], sample[:, None]
        estimates = known[cells].sum(axis=1) / measured[cells].sum(axis=1)
        # Where no neighbour is measured, R takes the sample's mean; a sample may lack the whole set.
        for fallback in (known.sum(axis=0) / measured.sum(axis=0))[sample], means[gapped[site]]:
            estimates = np.where(np.isnan(estimates), fallback, estimates)
    values[gapped[site], sample] = estimates
    return values
