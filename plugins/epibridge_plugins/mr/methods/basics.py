"""What every estimator needs: checks of the arrays that users give it, and two-sided normal tests.

The tests are computed in the tail, so that small p-values keep their digits.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_ndtr, ndtr, ndtri

from epibridge import InputError
from epibridge.plugin import Floats

Estimates = dict[str, NDArray[Any]]
Z_95 = float(ndtri(0.975))


def effects(**named: ArrayLike) -> list[Floats]:
    """Finite arrays of one shape, (k,) or (n, k). Those whose names start with s or n must be positive."""
    arrays = [np.atleast_1d(np.asarray(values, dtype=float)) for values in named.values()]
    if any(array.shape != arrays[0].shape for array in arrays) or arrays[0].ndim > 2 or not arrays[0].shape[-1]:
        raise InputError(f"{', '.join(named)} must have one shape: (SNPs,) or (exposures, SNPs), with a SNP or more.")
    for name, array in zip(named, arrays, strict=True):
        if not np.isfinite(array).all():
            raise InputError(f"{name} has missing or infinite values. Remove those SNPs.")
        if name[0] in "sn" and (array <= 0).any():
            raise InputError(f"{name} must be positive.")
    return arrays


def correlations(ld: ArrayLike, count: int, k: int) -> Floats:
    """``ld`` as ``count`` correlation matrices, shape (count, k, k)."""
    matrices = np.asarray(ld, dtype=float)
    if matrices.shape not in ((k, k), (count, k, k)):
        raise InputError(f"ld must be {k} × {k} for {k} SNPs, but has shape {matrices.shape}.")
    asymmetry, off_one = matrices - matrices.swapaxes(-1, -2), np.abs(np.einsum("...ii->...i", matrices) - 1)
    if not (asymmetry.max(initial=0) < 1e-6 and off_one.max(initial=0) < 1e-6):
        raise InputError("ld must be a whole symmetric matrix of signed correlations, with ones on its diagonal.")
    return np.array(np.broadcast_to(matrices, (count, k, k))) if matrices.ndim == 2 else np.ascontiguousarray(matrices)


def p_value(z: Floats) -> Floats:
    """The two-sided p of ``z``. It underflows to 0 beyond about 38."""
    return np.asarray(2 * ndtr(-np.abs(z)))


def log10_p(z: Floats) -> Floats:
    """log10 of the two-sided p, finite at any ``z``."""
    return np.asarray((log_ndtr(-np.abs(z)) + np.log(2)) / np.log(10))


def z_threshold(p: float) -> float:
    """The |z| whose two-sided p is ``p``."""
    return float(-ndtri(p / 2))
