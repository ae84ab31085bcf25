"""A simulated cohort of whole 450K arrays. It shows the commands at work, and says nothing about biology."""

import numpy as np
import pandas as pd

from epibridge.arrays import Floats
from epibridge.clocks.means import blood_profile
from epibridge.clocks.model import Clock
from epibridge.clocks.transforms import find_transform
from epibridge.io.memory import ArraySource
from epibridge.record import note
from epibridge.registry import registry

_SAMPLES = 40
_AGEING_CLOCKS = (
    "Horvath",
    "Hannum",
    "Zhang",
    "PhenoAge",
    "StocH",
    "StocZ",
    "StocP",
    "CausAge",
    "DamAge",
    "AdaptAge",
)
_YEARS_ADDED_BY_SMOKING = 4


def simulated_cohort() -> ArraySource:
    """Mean blood betas plus noise, moved as little as makes each clock read about the simulated age."""
    random = np.random.default_rng(2024)
    ids, means = blood_profile()
    sheet = pd.DataFrame(
        {
            "sample": [f"simulated_{number:02}" for number in range(1, _SAMPLES + 1)],
            "age": random.uniform(25, 85, _SAMPLES).round(1),
            "sex": random.choice(["F", "M"], _SAMPLES),
            "group": np.resize(["control", "smoker"], _SAMPLES),
        }
    )
    betas = random.random((len(ids), _SAMPLES), dtype=np.float32)
    betas -= 0.5
    betas *= (0.3 * means * (1 - means)).astype(np.float32)[:, None]
    betas += means.astype(np.float32)[:, None]

    clocks = [registry().get("clocks", name).load() for name in _AGEING_CLOCKS]
    probes = sorted({probe for clock in clocks for probe in clock.probes})
    rows = np.searchsorted(ids, np.array(probes, dtype=ids.dtype))
    biological = sheet["age"] + _YEARS_ADDED_BY_SMOKING * (sheet["group"] == "smoker") + random.normal(0, 2, _SAMPLES)
    equations = [_equation(c, probes, means, biological.to_numpy() + random.normal(0, 2.5, _SAMPLES)) for c in clocks]
    weights, sums = (np.array(side) for side in zip(*equations, strict=True))
    # Probes near 0 or 1 have little room, so they move least.
    moves = weights * (means * (1 - means))[rows]
    betas[rows] = (betas[rows] + moves.T @ np.linalg.solve(weights @ moves.T, sums - weights @ betas[rows])).clip(0, 1)
    note(f"The example is a simulated cohort of {_SAMPLES} samples. It describes no real person.")
    return ArraySource("the simulated example", [name.decode() for name in ids.tolist()], sheet["sample"], betas, sheet)


def _equation(clock: Clock, probes: list[str], profile: Floats, ages: Floats) -> tuple[Floats, Floats]:
    """Weights on the betas of ``probes``, and the weighted sums at which the clock reads ``ages``."""
    weights = np.array([clock.coefficients.get(probe, 0.0) for probe in probes])
    inverse = find_transform(clock.transform).inverse
    assert inverse is not None
    sums = inverse(ages) - clock.intercept
    return weights, sums * profile.std() + weights.sum() * profile.mean() if clock.normalize else sums
