"""How far each score could lie from what a perfect measurement of the same DNA would give."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from epibridge import Clock, Transform
from epibridge.plugin import Floats, registry
from epibridge_plugins.clocks.tables import clocks_of

_Z_95 = float(ndtri(0.975))
# About the mean age of the people whose replicates gave the clocks' technical SDs.
_AGE_OF_REPLICATES = 53.0


def score_intervals(result: pd.DataFrame) -> pd.DataFrame:
    """A row per sample and clock of a result of `epibridge.apply`, with a 95% interval for measurement error.

    ``se`` joins ``technical_sd``, ``fill_se`` and any ``depth_se`` as independent errors, in the clock's ``unit``.
    It is empty, as are ``low`` and ``high``, where the technical noise or the error of missing values is not known.
    """
    tables = []
    for clock in clocks_of(result):
        scores = result[clock.name].to_numpy(float)
        complete = result[f"{clock.name}_coverage"] == 1
        filling = result.get(f"{clock.name}_fill_se", np.nan)
        errors = {"technical_sd": _technical_sds(clock, scores)}
        errors["fill_se"] = np.where(complete & pd.isna(filling), 0, filling)
        if (column := f"{clock.name}_depth_se") in result:
            errors["depth_se"] = result[column].fillna(0).to_numpy(float)
        se = np.sqrt(sum(error**2 for error in errors.values()) + 0 * scores)
        about = {"sample": result["sample"].to_numpy(), "clock": clock.name, "unit": clock.unit, "score": scores}
        tables.append(
            pd.DataFrame(about | {"low": scores - _Z_95 * se, "high": scores + _Z_95 * se, "se": se} | errors)
        )
    return pd.concat(tables, ignore_index=True)


def _technical_sds(clock: Clock, scores: Floats) -> Floats:
    entry = registry().find("clocks", clock.name)
    # A user's own clock may have a published one's name.
    if entry is None or not (sd := entry.listing.get("technical_sd")) or entry.load() != clock:
        return np.full(len(scores), np.nan)
    transform = Transform.named(clock.transform)
    if clock.unit != "years" or transform.inverse is None:
        return np.full(len(scores), sd)
    # Noise enters the weighted sum, and a transform such as Horvath's makes less of it in children.
    with np.errstate(invalid="ignore", divide="ignore"):
        slopes = transform.slope(transform.inverse(np.append(scores, _AGE_OF_REPLICATES)))
    return np.asarray(sd * slopes[:-1] / slopes[-1])
