"""A simulated cohort. It shows the commands at work, and says nothing about biology."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from epibridge.arrays import Floats
from epibridge.clocks.model import Clock
from epibridge.clocks.transforms import Transform
from epibridge.io.matrix.blocks import Matrix
from epibridge.io.memory import ArraySource
from epibridge.io.options import ReadOptions
from epibridge.known_probes.blood import blood_profile
from epibridge.known_probes.sex_check import sex_probe_groups
from epibridge.record import note
from epibridge.registry import registry

_AGEING_CLOCKS = ("Horvath", "Hannum", "Zhang", "PhenoAge", "StocH", "StocZ", "StocP", "CausAge", "DamAge", "AdaptAge")
_CELL_REFERENCE = "blood-450k-6"
_CELL_SHARES = {"B": 5, "NK": 5, "CD4T": 15, "CD8T": 8, "Mono": 7, "Neu": 60}
_BETAS_BY_SEX = {"x_inactivated": (0.4, 0.05), "y_methylated": (0.4, 0.85), "y_unmethylated": (0.35, 0.06)}
_YEARS_ADDED_BY_SMOKING = 4
_FOLLOW_UP_YEARS = 15


def example() -> Matrix:
    """A simulated cohort of whole arrays, with its sample sheet. It describes no real person."""
    probes, betas, sheet = simulate_cohort(40, None)
    return Matrix(ArraySource("the simulated example", probes, sheet["sample"], betas, sheet), ReadOptions())


def simulate_cohort(samples: int, most_probes: int | None) -> tuple[list[str], NDArray[np.float32], pd.DataFrame]:
    """Mean blood betas with noise, drift, outliers, cell mixtures and sexes, moved until each clock reads the age."""
    random = np.random.default_rng(2024)
    sheet, biological_ages = _people(random, samples)
    clocks = [registry().get("clocks", name).load() for name in _AGEING_CLOCKS]
    clock_probes = sorted({probe for clock in clocks for probe in clock.probes})
    profiles, types = registry().get("cell_references", _CELL_REFERENCE).load()
    sexed = sex_probe_groups()

    ids, means = blood_profile()
    if most_probes:
        needed = [clock_probes, profiles.probes, registry().get("clocks", "EpiTOC2").load().probes, *sexed.values()]
        is_needed = np.isin(ids, np.concatenate(needed).astype(ids.dtype))
        chosen = np.sort(np.argsort(random.random(len(ids)) - is_needed)[:most_probes])
        ids, means = ids[chosen], means[chosen]

    def rows(probes: list[str]) -> NDArray[np.intp]:
        return np.searchsorted(ids, np.array(probes, dtype=ids.dtype))

    # Probes near 0 or 1 have little room, so they move least.
    room = means * (1 - means)
    betas = random.random((len(ids), samples), dtype=np.float32)
    betas -= 0.5
    drifting = np.union1d(rows(clock_probes), np.arange(0, len(ids), 25))
    betas[drifting] += random.normal(0, 0.012, (len(drifting), 1)) * (biological_ages - 55)
    betas *= (0.3 * room).astype(np.float32)[:, None]
    betas += means.astype(np.float32)[:, None]
    outliers = random.choice(samples, len(ids) // 5, p=biological_ages**2 / (biological_ages**2).sum())
    betas[random.integers(len(ids), size=len(outliers)), outliers] = random.uniform(0.2, 0.8, len(outliers))
    mixtures = profiles.values @ random.dirichlet([_CELL_SHARES[name] for name in types], samples).T
    betas[rows(profiles.probes)] = mixtures + random.normal(0, 0.01, mixtures.shape)
    for name, probes in sexed.items():
        levels = np.where(sheet["sex"] == "F", *_BETAS_BY_SEX[name])
        betas[rows(probes)] = levels + random.normal(0, 0.02, (len(probes), samples))

    equations = [_equation(clock, clock_probes, biological_ages + random.normal(0, 2.5, samples)) for clock in clocks]
    weights, sums = (np.array(side) for side in zip(*equations, strict=True))
    at = rows(clock_probes)
    moves = weights * room[at]
    betas[at] += moves.T @ np.linalg.solve(weights @ moves.T, sums - weights @ betas[at])
    note(f"The example is a simulated cohort of {samples} samples. It describes no real person.")
    return [name.decode() for name in ids.tolist()], betas.clip(0.001, 0.999, out=betas), sheet


def _people(random: np.random.Generator, samples: int) -> tuple[pd.DataFrame, Floats]:
    """The sample sheet, and the biological ages from which methylation and survival follow."""
    ages, smokes = random.uniform(25, 85, samples).round(1), np.arange(samples) % 2 == 1
    biological = ages + _YEARS_ADDED_BY_SMOKING * smokes + random.normal(0, 3, samples)
    survival = random.exponential(20 * np.exp(-0.08 * (biological - 55)))
    sheet = {
        "sample": [f"simulated_{number:03}" for number in range(1, samples + 1)],
        "age": ages,
        "sex": random.choice(["F", "M"], samples),
        "group": np.where(smokes, "smoker", "control"),
        "tissue": random.choice(["whole blood", "PBMC"], samples),
        "time": survival.clip(0.1, _FOLLOW_UP_YEARS).round(1),
        "event": (survival < _FOLLOW_UP_YEARS).astype(int),
    }
    return pd.DataFrame(sheet), biological


def _equation(clock: Clock, probes: list[str], ages: Floats) -> tuple[Floats, Floats]:
    """Weights on the betas of ``probes``, and the weighted sums at which the clock reads ``ages``."""
    weights = np.array([clock.coefficients.get(probe, 0.0) for probe in probes])
    inverse, array = Transform.named(clock.transform).inverse, blood_profile()[1]
    assert inverse is not None
    sums = inverse(ages) - clock.intercept
    return weights, sums * array.std() + weights.sum() * array.mean() if clock.normalize else sums
