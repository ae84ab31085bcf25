"""``stochastic build``: a clock trained on nothing but simulated, random ageing."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from epibridge import Clock, InputError, ReadOptions
from epibridge.plugin import (
    Bools,
    Floats,
    MatrixLike,
    Preset,
    TableLike,
    by_preset,
    check_choice,
    check_range,
    count,
    keep,
    note,
    parallel_map,
    recorded,
)
from epibridge.stats.accuracy import accuracy, correlation
from epibridge.stats.elastic_net.path import GLMNET_THRESHOLD, elastic_net_path
from epibridge.stats.gaps import fill_gaps
from epibridge_plugins.stochastic import lineage
from epibridge_plugins.stochastic.fitting import Effects, Fit, Like, fit_effects, measure_effects
from epibridge_plugins.stochastic.options import EffectOptions, LambdaCohort, check_rates
from epibridge_plugins.stochastic.simulating import Population, age_grid

# The fit at 0 is wherever descent stops on arriving from 0.001. Solving it tightly gives an arbitrary interpolant.
LAMBDAS = np.arange(1000, -1, -1) / 1000
METHOD = "Tong et al. 2024, doi:10.1038/s43587-024-00600-8"
_FEWEST_TO_SELECT = 10
_BUILDS, _MOST_BUILDS = 10, 200
_SELECTION = {"simulated": "simulated selection", "real": "real selection"}

_Build = tuple[Floats, float, pd.DataFrame]


@dataclass(frozen=True)
class Twin:
    """A stochastic ``clock``, and how it came about.

    ``accuracy`` has ``cohort``, ``n``, ``r``, ``median_error``, ``rmse`` and ``bias`` (years); ``predictions`` has
    ``cohort``, ``sample``, ``age`` and ``predicted``; ``path`` has ``lambda``, ``nonzero``, ``r2`` and
    ``selection_rmse``, for the first build. ``builds`` has each ``build``'s ``lambda`` and ``cpgs``, and in the test
    samples its ``r`` with age and its ``distance``: the SD of its difference from the mean of all, in years.
    """

    clock: Clock
    fit: Fit
    accuracy: pd.DataFrame
    predictions: pd.DataFrame
    path: pd.DataFrame
    builds: pd.DataFrame


@recorded("stochastic build")
def build(
    betas: MatrixLike,
    samples: TableLike | None = None,
    *,
    young: float,
    old: float,
    name: str,
    like: Like | None = None,
    top: int | None = None,
    select: LambdaCohort = "simulated",
    gamma: float | None = None,
    sigma: float | None = None,
    per_age: int = 5,
    builds: int | None = None,
    alpha: float = 0.5,
    exact: bool = False,
    tissue: str | None = None,
    seed: int = 0,
    preset: Preset = "default",
    options: EffectOptions | None = None,
    reading: ReadOptions | None = None,
) -> Twin:
    """Build the stochastic twin of ``like``, a clock or a list of CpGs, as in Tong et al. 2024.

    The process is fitted as by `fit`, and makes cohorts for training, for selecting lambda and for testing, with
    ``per_age`` people at each age. An elastic net with ``alpha`` predicts age from their betas. ``top`` takes the
    CpGs that change most (StocF); ``select="real"`` chooses lambda in half of the other real samples (StocQ).
    The twin is the mean of so many ``builds``, each from cohorts of its own: 10, or 1 with ``preset="paper"``.
    """
    check_rates(gamma, sigma, per_age)
    builds = by_preset(preset, builds, default=_BUILDS, paper=1)
    check_range("builds", builds, 1, _MOST_BUILDS)
    check_range("alpha", alpha, 0, 1)
    check_choice("select", select, LambdaCohort)
    Clock.check_name(name)
    options = options or EffectOptions()
    measured = measure_effects(betas, samples, like, (young, old), top, options, reading, preset)
    fit = fit_effects(measured, options, gamma, sigma)
    ages = age_grid(*measured.mean_ages())
    population = Population(fit.process, measured.young_profiles(), ages[0], ages, per_age, options, exact)
    first = np.random.SeedSequence(seed)
    *seeds, split_seed = first.spawn(4)
    roles = ("simulated training", "simulated selection", "simulated test")
    cohorts = dict(zip(roles, map(population.cohort, seeds), strict=True))
    real = _real_cohorts(measured, split_seed if select == "real" else None)
    filled = fill_gaps(measured.betas.copy())
    cohorts |= {role: (filled[:, rows], measured.groups.ages[rows]) for role, rows in real.items()}

    chosen_in = cohorts["real selection"] if select == "real" else None
    fits = [_train(cohorts["simulated training"], cohorts[_SELECTION[select]], alpha)]
    fits += parallel_map(partial(_another_build, population, chosen_in, alpha), first.spawn(builds - 1), local=True)
    each, intercepts = np.array([one[0] for one in fits]), np.array([one[1] for one in fits])
    weights, intercept, path = each.mean(axis=0), float(intercepts.mean()), fits[0][2]
    predictions = _predictions(cohorts, weights, intercept, measured, real)
    figures = _accuracy(predictions)
    singles = _each_build(fits, cohorts.get("real test", cohorts["simulated test"]))
    penalty = float(singles["lambda"].median())
    used = measured.groups.young | measured.groups.old | real.get("real selection", False)
    settings = {
        "top": top,
        "per_age": per_age,
        "exact": exact,
        "seed": seed,
        "alpha": alpha,
        "threshold": GLMNET_THRESHOLD,
    }
    settings |= {"lambda": penalty, "selected_in": select, "builds": builds}  # type: ignore[dict-item]
    means = (measured.young + measured.old) / 2
    provenance = _provenance(measured, fit, options, settings, figures, used)
    if builds > 1:
        probes = list(compress(measured.probes, weights != 0))
        provenance[lineage.BUILDS_KEY] = lineage.pack_builds(probes, intercepts, each[:, weights != 0])
    clock = Clock(
        name=name,
        description=f"Stochastic twin of {measured.like}"
        if measured.like
        else "Stochastic clock on the CpGs that change most",
        kind="stochastic",
        # A lesion can have the divisions of centuries, which the checks on an age would take for a fault.
        unit="mitotic years" if measured.mitotic and preset != "paper" else "years",
        tissue=tissue,
        training_ages=(float(ages[0]), float(ages[-1])),
        provenance=provenance,
        intercept=intercept,
        coefficients=dict(compress(zip(measured.probes, weights.tolist(), strict=True), weights != 0)),
        reference_means=dict(compress(zip(measured.probes, means.tolist(), strict=True), weights != 0)),
    )
    note(f"{name} has {count(len(clock.probes), 'CpG')} at lambda {penalty:g}.")
    if builds > 1:
        note(f"It is the mean of {builds} builds, each about {singles['distance'].mean():.2g} years (SD) from it.")
    twin = Twin(clock, fit, figures, predictions, path, singles)
    keep("stochastic twin", twin)
    return twin


def _real_cohorts(measured: Effects, split_seed: np.random.SeedSequence | None) -> dict[str, Bools]:
    """The samples between the age groups: all for testing, or with a seed, half for selecting lambda."""
    groups = measured.groups
    between = ~np.isnan(groups.ages) & ~groups.young & ~groups.old
    if split_seed is None:
        return {"real test": between} if between.any() else {}
    if between.sum() < 2 * _FEWEST_TO_SELECT:
        raise InputError(
            f"--select real needs {2 * _FEWEST_TO_SELECT} samples between the age groups, but has {between.sum()}."
        )
    by_id = groups.by_id(between)
    half = np.isin(np.arange(len(between)), np.random.default_rng(split_seed).permutation(by_id)[: len(by_id) // 2])
    return {"real selection": half, "real test": between & ~half}


def _train(training: tuple[Floats, Floats], selection: tuple[Floats, Floats], alpha: float) -> _Build:
    """The weights and intercept with the least error in ``selection``, and the whole path."""
    path = elastic_net_path(training[0].T, training[1], alpha=alpha, lambdas=LAMBDAS, threshold=GLMNET_THRESHOLD)
    errors = np.sqrt(((path.predict(selection[0].T) - selection[1][:, None]) ** 2).mean(axis=0))
    best = int(errors.argmin())
    if not path.nonzero[best]:
        raise InputError("No CpG predicts age in the selection cohort. Choose age groups that are further apart.")
    table = pd.DataFrame({"lambda": path.lambdas, "nonzero": path.nonzero, "r2": path.r2, "selection_rmse": errors})
    return path.weights(best), float(path.intercepts[best]), table


def _another_build(
    population: Population, selection: tuple[Floats, Floats] | None, alpha: float, seed: np.random.SeedSequence
) -> _Build:
    for_training, for_selection = seed.spawn(2)
    return _train(population.cohort(for_training), selection or population.cohort(for_selection), alpha)


def _each_build(fits: list[_Build], test: tuple[Floats, Floats]) -> pd.DataFrame:
    scores = np.array([np.einsum("p,ps->s", weights, test[0]) for weights, *_ in fits])
    chosen = pd.DataFrame([path.loc[path["selection_rmse"].idxmin()] for *_, path in fits])
    return pd.DataFrame(
        {
            "build": np.arange(len(fits)) + 1,
            "lambda": chosen["lambda"].to_numpy(),
            "cpgs": chosen["nonzero"].to_numpy(int),
            "r": correlation(scores, test[1]),
            "distance": (scores - scores.mean(axis=0)).std(axis=1),
        }
    )


def _predictions(
    cohorts: dict[str, tuple[Floats, Floats]],
    weights: Floats,
    intercept: float,
    measured: Effects,
    real: dict[str, Bools],
) -> pd.DataFrame:
    tables = []
    for role, (betas, ages) in cohorts.items():
        names = list(compress(measured.groups.matrix.samples, real[role])) if role in real else ""
        predicted = intercept + np.einsum("p,ps->s", weights, betas)
        tables.append(pd.DataFrame({"cohort": role, "sample": names, "age": ages, "predicted": predicted}))
    return pd.concat(tables, ignore_index=True)


def _accuracy(predictions: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {"cohort": role} | accuracy(rows["predicted"].to_numpy(), rows["age"].to_numpy())
        for role, rows in predictions.groupby("cohort", sort=False)
    )


def _provenance(
    measured: Effects, fit: Fit, options: EffectOptions, settings: dict[str, Any], figures: pd.DataFrame, used: Bools
) -> dict[str, Any]:
    groups = measured.groups
    facts = {"method": METHOD, "software": f"epibridge {version('epibridge')}", "like": measured.like}
    facts |= {"data": groups.matrix.name, "controls": options.controls}
    facts["agree_within"] = None if options.agree_with is None else options.agree_within  # type: ignore[assignment]
    return {key: value for key, value in (facts | settings).items() if value is not None} | {
        "fit": fit.facts,
        "accuracy": figures.dropna().set_index("cohort").to_dict("index"),
        lineage.KEY: sorted(lineage.fingerprints(list(compress(groups.matrix.samples, used)), groups.ages[used])),
    }
