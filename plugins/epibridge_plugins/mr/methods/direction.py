"""Steiger's test of whether the instruments explain more of the exposure than of the outcome."""

import numpy as np
from numpy.typing import ArrayLike

from epibridge_plugins.mr.methods.estimators import Estimates
from epibridge_plugins.mr.methods.normal import p_value


def steiger(zx: ArrayLike, nx: ArrayLike, zy: ArrayLike, ny: ArrayLike) -> Estimates:
    """``r2_exposure``, ``r2_outcome`` and ``steiger_p``, as TwoSampleMR's ``mr_steiger`` gives them.

    z-scores have shape (k,) or (n, k); sample sizes have that shape or are scalars. The direction is right when
    ``r2_exposure`` is the larger. LD is ignored, so a sum can pass 1; the p is then NaN.
    """
    zx, nx, zy, ny = np.broadcast_arrays(*(np.array(values, dtype=float, ndmin=1) for values in (zx, nx, zy, ny)))
    with np.errstate(invalid="ignore", divide="ignore"):
        r2x, r2y = ((z**2 / (z**2 + n - 2)).sum(axis=-1) for z, n in ((zx, nx), (zy, ny)))
        spread = np.sqrt(1 / (nx.mean(axis=-1) - 3) + 1 / (ny.mean(axis=-1) - 3))
        z = (np.arctanh(np.sqrt(r2x)) - np.arctanh(np.sqrt(r2y))) / spread
    return {"r2_exposure": r2x, "r2_outcome": r2y, "steiger_p": p_value(z)}
