"""Cell fractions from betas and reference profiles, by the methods of EpiDISH.

Teschendorff et al. 2017, BMC Bioinformatics 18:105. Both take ``betas`` of shape (probes, samples) and ``profiles``
of shape (probes, cell types), skip each sample's missing values, and return shape (samples, cell types).
"""

from typing import Literal

import numpy as np

from epibridge.arrays import Bools, Floats

CellMethod = Literal["rpc", "cp"]
_HUBER_K = 1.345
_MAD_OF_A_NORMAL = 0.6745
_TOLERANCE = 1e-4
_MOST_STEPS = 500
# A block of this many samples stays in the processor's cache.
_BLOCK = 128


def rpc(betas: Floats, profiles: Floats) -> Floats:
    """Robust partial correlations: Huber regression as in ``MASS::rlm``, negatives set to 0, scaled to sum to 1."""
    design = np.column_stack([np.ones(len(profiles)), profiles])
    upper = np.triu_indices(design.shape[1])
    products = design[:, upper[0]] * design[:, upper[1]]
    blocks = (np.ascontiguousarray(betas[:, at : at + _BLOCK].T) for at in range(0, betas.shape[1], _BLOCK))
    fractions = np.concatenate([_huber(block, design, products) for block in blocks])[:, 1:].clip(min=0)
    with np.errstate(invalid="ignore"):
        fractions /= fractions.sum(axis=1, keepdims=True)
    return fractions


def _huber(betas: Floats, design: Floats, products: Floats) -> Floats:
    """Coefficients for a block of shape (samples, probes). A sample leaves the loop once it has converged."""
    gaps = np.isnan(betas)
    measured = ~gaps if gaps.any() else None
    betas = np.where(gaps, 0, betas)
    active = np.arange(len(betas))
    coefficients, residuals = _weighted_fit(betas, 1.0 - gaps, measured, design, products)
    for _ in range(_MOST_STEPS):
        weights = np.abs(residuals)
        bend = _HUBER_K / _MAD_OF_A_NORMAL * _medians(weights, measured)[:, None]
        # A perfect fit has no scale; any positive bend then leaves it as it is.
        bend[bend == 0] = 1
        np.divide(bend, np.maximum(weights, bend, out=weights), out=weights)
        if measured is not None:
            weights *= measured
        before = residuals
        coefficients[active], residuals = _weighted_fit(betas, weights, measured, design, products)
        size = np.maximum(np.einsum("sp,sp->s", before, before), 1e-20)
        before -= residuals
        moving = np.einsum("sp,sp->s", before, before) > _TOLERANCE**2 * size
        if not moving.any():
            break
        if not moving.all():
            active, betas, residuals = active[moving], betas[moving], residuals[moving]
            measured = None if measured is None else measured[moving]
    return coefficients


def _weighted_fit(
    betas: Floats, weights: Floats, measured: Bools | None, design: Floats, products: Floats
) -> tuple[Floats, Floats]:
    terms = design.shape[1]
    rows, columns = np.triu_indices(terms)
    gram = np.empty((len(betas), terms, terms))
    gram[:, rows, columns] = gram[:, columns, rows] = weights @ products
    weights *= betas
    coefficients = np.linalg.solve(gram, (weights @ design)[:, :, None])[:, :, 0].astype(float, copy=False)
    residuals = coefficients @ design.T
    np.subtract(betas, residuals, out=residuals)
    if measured is not None:
        residuals *= measured
    return coefficients, residuals


def _medians(sizes: Floats, measured: Bools | None) -> Floats:
    """Each row's median over its measured values. The others are 0, and so sort first."""
    ordered = np.sort(sizes, axis=1)
    skipped = 0 if measured is None else sizes.shape[1] - measured.sum(axis=1)
    twice_middle = skipped + sizes.shape[1] - 1
    rows = np.arange(len(sizes))
    medians: Floats = (ordered[rows, twice_middle // 2] + ordered[rows, (twice_middle + 1) // 2]) / 2
    return medians


def cp(betas: Floats, profiles: Floats) -> Floats:
    """Constrained projection: least squares with every fraction at least 0 and their sum at most 1."""
    basis, triangle = np.linalg.qr(profiles)
    fractions = []
    for sample in betas.T:
        measured = ~np.isnan(sample)
        reduced = (triangle, sample @ basis) if measured.all() else (profiles[measured], sample[measured])
        fractions.append(_nearest_mixture(*reduced))
    return np.array(fractions)


def _nearest_mixture(profiles: Floats, target: Floats) -> Floats:
    """With a profile of zeros taking up the slack, this is the point of a convex hull nearest to the target.

    That is one non-negative least-squares problem, whose solution is then scaled to sum to 1.
    """
    from scipy.optimize import nnls

    system = np.ones((len(target) + 1, profiles.shape[1] + 1))
    system[:-1, :-1], system[:-1, -1] = profiles - target[:, None], -target
    right = np.zeros(len(system))
    right[-1] = 1
    shares: Floats = nnls(system, right, maxiter=100 * system.shape[1])[0]
    shares /= shares.sum()
    return shares[:-1]
