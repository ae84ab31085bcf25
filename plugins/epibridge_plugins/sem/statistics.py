"""What is known about each probe of a reference, and the fences that follow from it."""

from typing import TypeAlias

import numpy as np

from epibridge.arrays import Floats, Ints

# Named arrays with one value per probe, or per call.
Statistics: TypeAlias = dict[str, Floats]

QUARTILES = ("observed", "q1", "q3")
MOMENTS = ("mean", "sd", "skewness", "kurtosis", "min", "max")
FENCE_IN_IQRS = 3


def describe(values: Floats, *, moments: bool = False, medcouple: bool = False) -> Statistics:
    """`QUARTILES` of the measured values in each row of ``values``, shape (probes, samples), and more on request."""
    ordered = np.sort(values, axis=1)
    observed = np.full(len(ordered), ordered.shape[1])
    if np.isnan(ordered[:, -1]).any():
        observed -= np.isnan(ordered).sum(axis=1, dtype=np.int32)
    found = {
        "observed": observed.astype(float),
        "q1": _quantile(ordered, observed, 0.25),
        "q3": _quantile(ordered, observed, 0.75),
    }
    if medcouple:
        from epibridge_plugins.sem.medcouple import medcouples

        found["medcouple"] = medcouples(ordered, observed)
    return found | _moments(ordered, observed) if moments else found


def with_spreads(statistics: Statistics) -> Statistics:
    """The ten statistics by which probes are clustered, from a description with moments."""
    stored = {name: statistics[name] for name in ("q1", "q3", *MOMENTS)}
    return stored | {"iqr": stored["q3"] - stored["q1"], "range": stored["max"] - stored["min"]}


def fences(q1: Floats, q3: Floats, medcouple: Floats | None = None) -> tuple[Floats, Floats]:
    """The lower and upper fences; NaN, which no value passes, where the IQR is 0 or unknown.

    With ``medcouple``, they are adjusted for skew by the rule of Hubert and Vandervieren.
    """
    below = above = np.where(q3 > q1, FENCE_IN_IQRS * (q3 - q1), np.nan)
    if medcouple is not None:
        below = below * np.exp(np.where(medcouple >= 0, -4, -3) * medcouple)
        above = above * np.exp(np.where(medcouple >= 0, 3, 4) * medcouple)
    return q1 - below, q3 + above


def _quantile(ordered: Floats, observed: Ints, share: float) -> Floats:
    """Type 7, rounded as R rounds it: the last bit decides for a value that lies on a fence."""
    weight, position = np.modf(np.maximum(observed - 1, 0) * share)
    rows, column = np.arange(len(ordered)), position.astype(int)
    low, high = ordered[rows, column], ordered[rows, column + (weight > 0)]
    quantiles: Floats = np.where(low == high, low, (1 - weight) * low + weight * high)
    return quantiles


def _moments(ordered: Floats, observed: Ints) -> Statistics:
    """Overwrites ``ordered``. A constant probe has no skewness or kurtosis."""
    lowest, highest = ordered[:, 0].copy(), ordered[np.arange(len(ordered)), observed - 1]
    gaps = np.nonzero(np.isnan(ordered)) if (observed < ordered.shape[1]).any() else np.s_[:0]
    with np.errstate(divide="ignore", invalid="ignore"):
        ordered[gaps] = 0
        mean = ordered.sum(axis=1) / observed
        ordered -= mean[:, None]
        ordered[gaps] = 0
        squares = ordered * ordered
        second = squares.sum(axis=1) / observed
        third, fourth = (np.einsum("ij,ij->i", squares, other) / observed for other in (ordered, squares))
        varying = np.where(highest > lowest, second, np.nan)
        return {
            "mean": mean,
            "sd": np.sqrt(second * observed / (observed - 1)),
            "skewness": third / varying**1.5,
            "kurtosis": fourth / varying**2,
            "min": lowest,
            "max": highest,
        }
