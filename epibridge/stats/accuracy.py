"""How well predictions agree with what was observed."""

import numpy as np

from epibridge.arrays import Floats


def accuracy(predicted: Floats, observed: Floats) -> dict[str, float]:
    """``n``, Pearson's ``r``, the ``median_error`` (absolute), ``rmse`` and ``bias`` (predicted less observed).

    Both arrays have shape (samples,). A sample that lacks either value is left out.
    """
    known = ~np.isnan(predicted - observed)
    predicted, observed = predicted[known], observed[known]
    if not known.any():
        return {"n": 0} | dict.fromkeys(["r", "median_error", "rmse", "bias"], np.nan)
    errors = predicted - observed
    return {
        "n": len(errors),
        "r": float(correlation(predicted, observed)),
        "median_error": float(np.median(np.abs(errors))),
        "rmse": float(np.sqrt((errors**2).mean())),
        "bias": float(errors.mean()),
    }


def correlation(x: Floats, y: Floats) -> Floats:
    """Pearson's r along the last axis; NaN for fewer than three pairs, or where either is constant."""
    if x.shape[-1] < 3:
        return np.full(np.broadcast_shapes(x.shape, y.shape)[:-1], np.nan)
    varies = (np.ptp(x, axis=-1) > 0) & (np.ptp(y, axis=-1) > 0)
    x, y = x - x.mean(axis=-1, keepdims=True), y - y.mean(axis=-1, keepdims=True)
    xy, xx, yy = (np.einsum("...s,...s->...", a, b) for a, b in ((x, y), (x, x), (y, y)))
    return np.asarray(np.clip(xy / np.sqrt(np.where(varies, xx * yy, np.nan)), -1, 1))
