"""``stochastic simulate``: artificial cohorts that age by chance alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from epibridge import InputError, ReadOptions, UsageError
from epibridge.plugin import Floats, MatrixLike, Preset, TableLike, recorded
from epibridge_plugins.stochastic.fitting import Like, fit_effects, measure_effects, read_effects, steps_between
from epibridge_plugins.stochastic.options import EffectOptions, check_rates
from epibridge_plugins.stochastic.population import Process

_MOST_VALUES = 200_000_000
_MOST_PEOPLE = 200_000
# The paper's cohorts have 39 ages. A span of few years is divided as finely.
_PAPER_AGES, _FEWEST_WHOLE_YEARS = 39, 20


@dataclass(frozen=True)
class Simulation:
    """``betas`` has ``probe`` and a column per sample; ``samples`` has ``sample``, ``age`` and ``subject``."""

    betas: pd.DataFrame
    samples: pd.DataFrame


@dataclass(frozen=True)
class Population:
    """People who each start from one of the ``profiles``, shape (probes, profiles), at the age ``start``."""

    process: Process
    profiles: Floats
    start: float
    ages: Floats
    per_age: int
    options: EffectOptions
    exact: bool

    def cohort(self, seed: int | np.random.SeedSequence, *, longitudinal: bool = False) -> tuple[Floats, Floats]:
        """Betas, shape (probes, samples), and ages. With ``longitudinal``, each person is seen at every age."""
        samples = len(self.ages) * self.per_age
        if samples > _MOST_PEOPLE or samples * len(self.profiles) > _MOST_VALUES:
            raise InputError(
                f"{samples:,} samples of {len(self.profiles):,} CpGs are past the limit of {_MOST_PEOPLE:,} samples "
                f"and {_MOST_VALUES:,} values. Lower --per-age."
            )
        ages = np.tile(self.ages, (self.per_age, 1)) if longitudinal else np.repeat(self.ages, self.per_age)
        starts = self.profiles[:, np.random.default_rng(seed).integers(self.profiles.shape[1], size=len(ages))]
        betas = self.process.run(starts, steps_between(self.start, ages, self.options), seed, exact=self.exact)
        return betas.reshape(len(betas), -1), ages.ravel()


def age_grid(first: float, last: float) -> Floats:
    """Every whole year between two ages, rounded; over a short span, evenly spaced ages."""
    if last - first < _FEWEST_WHOLE_YEARS:
        return np.linspace(first, last, _PAPER_AGES)
    return np.arange(round(first), round(last) + 1.0)


@recorded("stochastic simulate")
def simulate(
    betas: MatrixLike | None = None,
    samples: TableLike | None = None,
    *,
    young: float | None = None,
    old: float | None = None,
    like: Like | None = None,
    top: int | None = None,
    effects: TableLike | None = None,
    gamma: float | None = None,
    sigma: float | None = None,
    ages: Sequence[float] | None = None,
    per_age: int = 5,
    longitudinal: bool = False,
    exact: bool = False,
    seed: int = 0,
    preset: Preset = "default",
    options: EffectOptions | None = None,
    reading: ReadOptions | None = None,
) -> Simulation:
    """Simulate ``per_age`` people at each of ``ages`` (years).

    With ``betas``, the effects and any rate that is not given are found as by `fit`, each person starts from a real
    young sample at that group's mean age, and ``ages`` default to the years between the groups' means. With a table
    of ``effects`` (``probe``, ``young``, ``effect``) everyone starts from ``young`` at the first of ``ages``, and
    ``gamma``, ``sigma`` and ``ages`` are needed.
    With ``longitudinal`` the same people are seen at every age. ``exact`` sums every change, however many.
    """
    check_rates(gamma, sigma, per_age)
    options = options or EffectOptions()
    grid = None if ages is None else np.unique(np.asarray(ages, dtype=float))
    if grid is not None and not (len(grid) and np.isfinite(grid).all()):
        raise UsageError("--ages must be ages in years, such as 45-83 or 30,60,90.")
    if effects is not None:
        if any(given is not None for given in (betas, samples, young, old, like, top)):
            raise UsageError("--effects takes the place of a matrix, --samples, --like, --top, --young and --old.")
        if gamma is None or sigma is None or grid is None:
            raise UsageError("With --effects, give --gamma, --sigma and --ages.")
        table = read_effects(effects, ["young", "effect"])
        probes, profiles = list(table.index), table[["young"]].to_numpy()
        process, start = Process(table["effect"].to_numpy(), gamma, sigma), grid[0]
    else:
        if betas is None or young is None or old is None:
            raise UsageError("Give a matrix with --samples, --like, --young and --old; or --effects.")
        measured = measure_effects(betas, samples, like, (young, old), top, options, reading, preset)
        probes, profiles = measured.probes, measured.young_profiles()
        process = fit_effects(measured, options, gamma, sigma).process
        usual = age_grid(*measured.mean_ages())
        start, grid = usual[0], usual if grid is None else grid
        if grid[0] < start:
            raise InputError(f"--ages cannot be below {start:g}, the young group's mean age, at which ageing starts.")
    values, sample_ages = Population(process, profiles, start, grid, per_age, options, exact).cohort(
        seed, longitudinal=longitudinal
    )
    numbers = np.arange(len(sample_ages))
    names = [f"sim{number + 1:0{len(str(len(numbers)))}}_age{age:.4g}" for number, age in enumerate(sample_ages)]
    matrix = pd.DataFrame(values, columns=names, copy=False)
    matrix.insert(0, "probe", probes)
    subjects = 1 + (numbers // len(grid) if longitudinal else numbers)
    return Simulation(matrix, pd.DataFrame({"sample": names, "age": sample_ages, "subject": subjects}))
